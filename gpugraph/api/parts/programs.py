"""The public names of partitioned variables, distributions, and the ops and helpers of particular kinds of model."""

from gpugraph.framework import indexed_slices, scopes, tensor_shape
from gpugraph.networks import clustering, distributions
from gpugraph.ops import (
    assertions,
    blocks,
    cond,
    counting,
    ctc,
    detection,
    fourier,
    image_measures,
    lookup,
    patches,
    random_ops,
    sparse,
)
from gpugraph.programs import vocabulary
from gpugraph.variables import partitioned


def _named(module: object, names: str) -> dict[str, object]:
    return {name: getattr(module, name) for name in names.split()}


_PARTITIONERS = _named(
    partitioned, "fixed_size_partitioner variable_axis_size_partitioner min_max_variable_partitioner"
)
_FOURIER = _named(fourier, "fft fft2d fft3d ifft ifft2d ifft3d")
_RANDOM = _named(random_ops, "random_gamma random_poisson")
_ARRAYS = {
    **_named(blocks, "space_to_batch batch_to_space"),
    **_named(patches, "extract_image_patches"),
    **_named(counting, "unravel_index"),
}
_OPS = _named(scopes, "op_scope") | _named(indexed_slices, "convert_to_tensor_or_indexed_slices")
_CTC = _named(ctc, "ctc_loss ctc_greedy_decoder ctc_beam_search_decoder ctc_beam_search_decoder_v2")
_NN = _CTC | _named(patches, "max_pool_with_argmax") | _named(blocks, "space_to_batch")
_IMAGE = {
    **_named(detection, "crop_and_resize non_max_suppression"),
    **_named(image_measures, "image_gradients psnr sobel_edges ssim total_variation"),
    **_named(patches, "extract_image_patches extract_patches"),
}
_DISTRIBUTIONS = _named(distributions, "Distribution Bernoulli Categorical Normal Uniform kl_divergence")
_CLUSTERING = _named(clustering, "KMeans COSINE_DISTANCE RANDOM_INIT SQUARED_EUCLIDEAN_DISTANCE")
_VOCABULARY = _named(vocabulary, "CategoricalVocabulary VocabularyProcessor")
_DIMENSION = _named(tensor_shape, "dimension_at_index")

EXPORTS = {
    "": {
        **_PARTITIONERS,
        **_FOURIER,
        **_RANDOM,
        **_ARRAYS,
        **_OPS,
        **_DIMENSION,
        **_named(assertions, "add_check_numerics_ops"),
        **_named(counting, "histogram_fixed_width"),
        **_named(sparse, "sparse_slice"),
    },
    "compat": _DIMENSION,
    "distributions": _DISTRIBUTIONS,
    "image": _IMAGE,
    "nn": _NN,
    "random": {"gamma": random_ops.random_gamma, "poisson": random_ops.random_poisson},
    "signal": _FOURIER,
    "sparse": {"slice": sparse.sparse_slice, "from_dense": sparse.from_dense},
    "spectral": _FOURIER,
    "contrib.distributions": _DISTRIBUTIONS | _named(distributions, "MultivariateNormalDiag"),
    "contrib.factorization": _CLUSTERING,
    "contrib.learn.preprocessing": _VOCABULARY,
    "contrib.learn.python.learn.preprocessing": _VOCABULARY,
    "contrib.lookup": _named(lookup, "MutableHashTable"),
    "python.framework.ops": _OPS,
    "python.framework.tensor_shape": _DIMENSION | _named(tensor_shape, "scalar vector matrix"),
    "python.layers.utils": {"smart_cond": cond.smart_cond, "constant_value": cond.smart_constant_value},
    "python.ops.array_ops": _ARRAYS,
    "python.ops.ctc_ops": _CTC,
    "python.ops.gen_nn_ops": {"max_pool_v2": patches.raw_max_pool_v2},
    "python.ops.image_ops": _IMAGE,
    "python.ops.lookup_ops": _named(lookup, "MutableHashTable"),
    "python.ops.nn": _NN,
    "python.ops.partitioned_variables": _PARTITIONERS,
    "python.ops.random_ops": _RANDOM,
    "python.ops.variables": _named(partitioned, "PartitionedVariable"),
}
