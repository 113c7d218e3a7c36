"""The differences from TensorFlow that stand, each with its reason. docs/moving-from-tf1.md sums them up."""

import re
from typing import NamedTuple

from tests.op_table.case import family

ZERO, DENORMAL, NOT_FINITE, VALUE, SHAPE, ERROR = (
    "sign of zero",
    "denormal",
    "NaN or infinity",
    "value",
    "shape",
    "error",
)
NUMBERS = (ZERO, DENORMAL, NOT_FINITE, VALUE)

# Patterns for the names of probes.
WITH_NAN = "nan.*|mixture.*"
WITH_INF = "-?inf.*|mixture.*"
WITH_EITHER = "nan.*|-?inf.*|mixture.*"
WITH_ZEROS = "-?0.*|-?denormal.*|mixture.*"
WITH_DENORMALS = "-?denormal.*|mixture.*"
EMPTY = "empty.*"
BAD_MATRIX = "(nan|-?inf) in (.* of input 0|all inputs)|mixture.*"


class Exclusion(NamedTuple):
    """Some kinds of difference, in the rows, probes and results whose whole names match the patterns."""

    reason: str
    rows: dict  # by family
    kinds: tuple
    probes: str = ".*"
    results: str = ".*"

    def covers(self, family_name, difference):
        patterns = self.rows.get(family_name, "(?!)"), self.probes, self.results
        names = difference.row, difference.probe, difference.result
        return difference.kind in self.kinds and all(map(re.fullmatch, patterns, names))


EXCLUSIONS = [
    # The sign of a zero.
    Exclusion(
        "A sum of -0 is -0 or +0 according to whether it starts from its first term or from +0.",
        {
            "convolution": r"avg_pool.*|pool avg.*|depthwise dilated|lrn.*",
            "control_flow": "switch_case .*",
            "elementwise": "accumulate_n",
            "images": "resize_(area|bicubic) .*|(adjust|random)_hue .*",
            "linalg": "BatchMatMul|einsum .*|matmul (batches|complex|of a batch and a matrix)|cholesky_solve|inverse"
            "|solve|triangular_solve|lstsq of low rank|qr|self_adjoint_eig|svd .*",
            "reductions": "sparse_segment_.*|SparseSegment.*Grad|halves add up in float32|spectral norm",
            "signals": "ctc greedy|i?fft3d",
            "sparse": "SparseAdd",
        },
        (ZERO,),
    ),
    Exclusion(
        "Where +0 and -0 tie for a maximum or minimum, the order of the comparisons chooses.",
        {
            "convolution": "max_pool.*|pool max.*",
            "images": "rgb_to_hsv.*",
            "reductions": "(reduce|segment)_(max|min)|tied maxima",
            "vision": "MaxPoolV2.*",
        },
        (ZERO,),
        "mixture.*",
        "values.*",
    ),
    Exclusion(
        "The derivative is the same formula in another arrangement.",
        {
            "activations": "softmax|swish",
            "convolution": "weighted_moments",
            "elementwise": "squared_difference",
            "reductions": "unsorted_segment_prod",
            "vision": "psnr|total variation|crops of one pixel",
        },
        (ZERO,),
        results="first.*",
    ),
    # Denormals that are copied.
    Exclusion(
        "TensorFlow's gradient passes through conds, which add zeros to it. Here it is only moved.",
        {"images": "rot90 .*"},
        (ZERO, DENORMAL),
        WITH_ZEROS,
        "first.*",
    ),
    Exclusion(
        "TensorFlow copies a denormal, or only changes its sign, where arithmetic flushes it here.",
        {
            "activations": "top_k ties",
            "distributions": "normal vectors",
            "images": "(adjust|random)_hue .*",
            "sparse": "SparseConcat",
        },
        (DENORMAL, ZERO),
        WITH_DENORMALS,
        "values.*",
    ),
    Exclusion(
        "LAPACK and Eigen scale a matrix of denormals differently. The results are within a denormal of 0.",
        {"linalg": "self_adjoint_eig|svd .*"},
        (DENORMAL,),
        WITH_DENORMALS,
    ),
    Exclusion(
        "TensorFlow prints a float64 denormal from its bits. Here it is 0, as it is for arithmetic.",
        {"assertions": "format floats", "strings": "AsString"},
        (VALUE,),
        WITH_DENORMALS,
    ),
    Exclusion(
        "TensorFlow's lgamma of a denormal is finite, and wrong. Here it is that of 0.",
        {"elementwise": "lgamma|lbeta|poles of gamma"},
        (VALUE, NOT_FINITE),
        WITH_DENORMALS,
        "values.*",
    ),
    # NaN against an infinity.
    Exclusion(
        "Grappler turns x ** -0.5 into rsqrt, which is -inf at -0. The power is +inf.",
        {"elementwise": "constant powers", "images": "adjust_gamma 0.5 2"},
        (NOT_FINITE,),
        "-0.*|-denormal.*|mixture.*",
        "first.*",
    ),
    Exclusion(
        "A complex number over 0 is infinite. NumPy ignores the sign of that 0, and C++ does not.",
        {"elementwise": "complex functions"},
        (NOT_FINITE,),
        "-0.*|-denormal.*",
        r"values\[3\]",
    ),
    Exclusion(
        "The derivative is the same formula in another arrangement, so inf - inf arises in one of the two only.",
        {"activations": "log_sigmoid|swish", "convolution": "lrn defaults", "linalg": "logdet"},
        (NOT_FINITE,),
        "-?inf in one of gradients",
        "first.*",
    ),
    Exclusion(
        "Sparse updates use the dense formula, which takes an infinite slot to NaN a step sooner. The variable agrees.",
        {"optimizers": "(Adam|(Centered)?RMSProp), .*sparse"},
        (NOT_FINITE,),
        WITH_INF,
        r"values\[[2-5]\] of run [12]",
    ),
    # How far NaN spreads.
    Exclusion(
        "TensorFlow multiplies by zeros that stand for padding or for items out of reach, so NaN spreads further.",
        {"convolution": "conv3d(_transpose)?|depthwise( dilated)?|separable", "reductions": "unsorted_segment_prod"},
        (VALUE, NOT_FINITE),
        WITH_EITHER,
        "first.*",
    ),
    Exclusion(
        "TensorFlow sums the neighbours by a product with a band matrix, whose zeros spread NaN to every channel.",
        {"convolution": "lrn"},
        (VALUE, NOT_FINITE),
        WITH_EITHER,
    ),
    Exclusion(
        "The derivative is the same formula in another arrangement, which multiplies NaN by other zeros.",
        {"linalg": "cholesky|qr"},
        (VALUE, NOT_FINITE),
        "(nan|-?inf) in .* of gradients",
        "first.*",
    ),
    Exclusion(
        "Which parts of a spectrum are NaN depends on which multiplications by 0 and 1 the transform leaves out.",
        {"signals": "i?fft([23]d)?"},
        (VALUE, NOT_FINITE),
        WITH_EITHER,
    ),
    # Questions that have no answer.
    Exclusion(
        "NaN has no rank. TensorFlow's heap puts it anywhere, and disorders the numbers too. Here it comes last.",
        {"activations": "sort|top_k( fed| ties)?"},
        NUMBERS,
        WITH_NAN,
    ),
    Exclusion(
        "A matrix that is not finite has no such factors. TensorFlow gives whatever its iteration stopped at.",
        {"linalg": "qr( in full)?|self_adjoint_eig|svd .*|lstsq of low rank", "reductions": "spectral norm"},
        NUMBERS,
        BAD_MATRIX,
    ),
    Exclusion(
        "Eigen and LAPACK give up on different matrices that are not finite.",
        {"linalg": "self_adjoint_eig"},
        (ERROR,),
        "mixture.*",
    ),
    Exclusion(
        "A solution of least norm has no meaning for an infinite right side.",
        {"linalg": "lstsq of low rank"},
        (NOT_FINITE,),
        "-?inf in .* of input 1",
    ),
    Exclusion(
        "The zeros leave the matrix short of full rank, so its factors are not unique.",
        {"linalg": "qr|svd tall|self_adjoint_eig", "reductions": "spectral norm"},
        (VALUE, NOT_FINITE),
        "-?(0|denormal) in (half|all) of input 0",
    ),
    Exclusion(
        "A pixel that is not finite has no hue.",
        {"images": "(adjust|random)_(hue|saturation) .*"},
        NUMBERS,
        WITH_EITHER,
    ),
    Exclusion(
        "The hue has no derivative where two channels tie or one is infinite.",
        {"images": "rgb_to_hsv"},
        (VALUE,),
        "(0 in half|-inf in one) of input 0|mixture.*",
        "first.*",
    ),
    Exclusion(
        "Among equal scores, TensorFlow's heap has an order of its own. Here the first comes first.",
        {"signals": "ctc beams", "vision": "suppression"},
        (VALUE,),
        "(inf|-?0|-?denormal) in (all|half) of input [02]|mixture.*",
    ),
    Exclusion(
        "A logit of +inf makes every path's score NaN. Here the search then always fails, and in TensorFlow at times.",
        {"signals": "ctc beams"},
        (ERROR,),
        "inf in one of input 0|mixture.*",
    ),
    Exclusion(
        "TensorFlow has an op of its own for the nearest centre. Here it is a minimum, which passes over NaN.",
        {"distributions": "k-means.*"},
        NUMBERS,
        WITH_EITHER,
    ),
    Exclusion(
        "A point at the origin has no direction. Its cosine distance is 1 here, and half a square in TensorFlow.",
        {"distributions": "k-means by cosine"},
        (VALUE,),
        "-?(0|denormal) .*|empty last",
    ),
    # Faults of TensorFlow.
    Exclusion(
        "TensorFlow subtracts neighbours, so for it equal infinities are out of order.",
        {"assertions": "ordered"},
        (VALUE,),
        "-?inf in all of input 0",
    ),
    Exclusion(
        "TensorFlow chooses a box that has no area, or a NaN, over and over, since it does not overlap itself.",
        {"vision": "suppression"},
        (SHAPE, VALUE),
        ".* (of input [01]|all inputs)|mixture.*",
    ),
    Exclusion(
        "TensorFlow reads outside an image that has no pixels.",
        {"convolution": "conv1d|conv2d (NCHW|same strided|wide and shallow)"},
        (VALUE,),
        EMPTY,
        r"first\[1\]",
    ),
    Exclusion(
        "TensorFlow does not check a filter of no taps, a box of no corners, no classes or peepholes of no units.",
        {
            "convolution": "conv2d .*|depthwise",
            "images": "draw_bounding_boxes colors",
            "sequences": "LSTM block.*",
            "signals": "ctc greedy",
        },
        (ERROR,),
        EMPTY,
    ),
]


ON_A_GPU = [
    Exclusion(
        "The CPU's libm reads a denormal's bits. A GPU takes it for 0 in these functions too.",
        {
            "elementwise": "abs|unary operators|a?(sin|tan)h?|atan2|log1p|Mod|(floor|truncate|operator )mod"
            "|(operator )?pow|powers at and below zero"
        },
        (DENORMAL, VALUE),
        WITH_DENORMALS,
    ),
    Exclusion(
        "CuPy divides complex numbers without C99's recovery of infinities and zeros.",
        {"elementwise": "complex functions"},
        (VALUE, NOT_FINITE),
        results=r"values\[3\]",
    ),
    Exclusion(
        "NumPy and Grappler take a square root for x ** 0.5, which is -0 at -0. The power is +0.",
        {"elementwise": "constant powers", "images": "adjust_gamma 0.5 2"},
        (ZERO,),
        WITH_ZEROS,
        "values.*",
    ),
]


def excluded(family_name, difference, on_gpu):
    rows = family(family_name)
    exclusions = EXCLUSIONS + getattr(rows, "EXCLUSIONS", [])
    if on_gpu:
        exclusions += ON_A_GPU + getattr(rows, "ON_A_GPU", [])
    return any(each.covers(family_name, difference) for each in exclusions)
