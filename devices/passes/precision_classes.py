"""What the passes on 16-bit floats know of ops, beyond their kernels' traits."""

# Tensor cores multiply these in 16 bits, with float32 sums. Their kernels widen where the backend cannot.
PRODUCTS = frozenset(
    {
        *("MatMul", "BatchMatMul", "BatchMatMulV2"),
        *("Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"),
        *("Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2"),
        *("DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput", "DepthwiseConv2dNativeBackpropFilter"),
    }
)

# These only move elements, in any dtype.
MOVES = frozenset(
    {
        *("Reshape", "ExpandDims", "Squeeze", "Transpose", "Tile", "BroadcastTo", "EnsureShape", "ReverseV2"),
        *("Slice", "StridedSlice", "StridedSliceGrad", "Split", "SplitV", "Unpack", "Pack", "ConcatV2", "Pad"),
        *("SpaceToBatchND", "BatchToSpaceND", "SpaceToDepth", "DepthToSpace"),
    }
)
