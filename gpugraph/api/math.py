"""`tf.math`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.ops.array.shapes import invert_permutation as invert_permutation
from gpugraph.ops.array.sorting import in_top_k as in_top_k, top_k as top_k
from gpugraph.ops.control_flow.assertions import (
    is_non_decreasing as is_non_decreasing, is_strictly_increasing as is_strictly_increasing,
)
from gpugraph.ops.math import arithmetic as _arithmetic
from gpugraph.ops.math.arithmetic import (
    abs as abs, accumulate_n as accumulate_n, add as add, add_n as add_n, ceil as ceil, divide as divide,
    floor as floor, floordiv as floordiv, floormod as floormod, maximum as maximum, minimum as minimum,
    multiply as multiply, multiply_no_nan as multiply_no_nan, negative as negative, polyval as polyval, pow as pow,
    reciprocal as reciprocal, reciprocal_no_nan as reciprocal_no_nan, rint as rint, round as round,
    scalar_mul as scalar_mul, sign as sign, square as square, squared_difference as squared_difference,
    subtract as subtract, truediv as truediv,
)
from gpugraph.ops.math.comparisons import (
    equal as equal, greater as greater, greater_equal as greater_equal, is_finite as is_finite, is_inf as is_inf,
    is_nan as is_nan, less as less, less_equal as less_equal, logical_and as logical_and, logical_not as logical_not,
    logical_or as logical_or, logical_xor as logical_xor, not_equal as not_equal,
)
from gpugraph.ops.math.complex_numbers import angle as angle, conj as conj, imag as imag, real as real
from gpugraph.ops.math.elementary import (
    acos as acos, acosh as acosh, asin as asin, asinh as asinh, atan as atan, atan2 as atan2, atanh as atanh,
    cos as cos, cosh as cosh, exp as exp, expm1 as expm1, log as log, log1p as log1p, rsqrt as rsqrt,
    sigmoid as sigmoid, sin as sin, sinh as sinh, sqrt as sqrt, tan as tan, tanh as tanh, xdivy as xdivy,
    xlogy as xlogy,
)
from gpugraph.ops.math.reductions import (
    argmax as argmax, argmin as argmin, count_nonzero as count_nonzero, reduce_all as reduce_all,
    reduce_any as reduce_any, reduce_euclidean_norm as reduce_euclidean_norm, reduce_logsumexp as reduce_logsumexp,
    reduce_max as reduce_max, reduce_mean as reduce_mean, reduce_min as reduce_min, reduce_prod as reduce_prod,
    reduce_std as reduce_std, reduce_sum as reduce_sum, reduce_variance as reduce_variance,
)
from gpugraph.ops.math.scans import cumprod as cumprod, cumsum as cumsum
from gpugraph.ops.math.segments import (
    bincount as bincount, segment_max as segment_max, segment_mean as segment_mean, segment_min as segment_min,
    segment_prod as segment_prod, segment_sum as segment_sum, unsorted_segment_max as unsorted_segment_max,
    unsorted_segment_mean as unsorted_segment_mean, unsorted_segment_min as unsorted_segment_min,
    unsorted_segment_prod as unsorted_segment_prod, unsorted_segment_sqrt_n as unsorted_segment_sqrt_n,
    unsorted_segment_sum as unsorted_segment_sum,
)
from gpugraph.ops.math.special import (
    digamma as digamma, erf as erf, erfc as erfc, lbeta as lbeta, lgamma as lgamma, polygamma as polygamma,
)
from gpugraph.ops.nn.activations import (
    l2_normalize as l2_normalize, log_sigmoid as log_sigmoid, log_softmax as log_softmax, softmax as softmax,
    softplus as softplus, softsign as softsign,
)
from gpugraph.ops.nn.normalization import zero_fraction as zero_fraction

divide_no_nan = _arithmetic.div_no_nan
mod = floormod

if _typing.TYPE_CHECKING:
    from gpugraph.networks.metrics.confusion_matrices import confusion_matrix as confusion_matrix
    from gpugraph.ops.math.integrals import (
        bessel_i0 as bessel_i0, bessel_i0e as bessel_i0e, bessel_i1 as bessel_i1, bessel_i1e as bessel_i1e,
        betainc as betainc, igamma as igamma, igammac as igammac, zeta as zeta,
    )
    from gpugraph.ops.math.scans import cumulative_logsumexp as cumulative_logsumexp
    from gpugraph.ops.math.thresholds import nextafter as nextafter

_namespaces.complete(__name__)
