"""`tf` itself. The modules here only re-export, laid out as TensorFlow's are."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.autodiff.custom import custom_gradient as custom_gradient
from gpugraph.autodiff.gradients import UnconnectedGradients as UnconnectedGradients, gradients as gradients
from gpugraph.autodiff.hessians import hessians as hessians
from gpugraph.autodiff.rules import NotDifferentiable as NotDifferentiable, RegisterGradient as RegisterGradient
from gpugraph.autodiff.sums import AggregationMethod as AggregationMethod
from gpugraph.devices import DeviceSpec as DeviceSpec
from gpugraph.framework import static_values as _static_values
from gpugraph.framework.conversion import (
    constant as constant, convert_to_tensor as convert_to_tensor, is_tensor as is_tensor,
    register_tensor_conversion_function as register_tensor_conversion_function,
)
from gpugraph.framework.defaults import get_default_session as get_default_session
from gpugraph.framework.dtypes import (
    DType as DType, as_dtype as as_dtype, bool as bool, complex128 as complex128, complex64 as complex64,
    double as double, float16 as float16, float32 as float32, float64 as float64, half as half, int16 as int16,
    int32 as int32, int64 as int64, int8 as int8, resource as resource, string as string, uint16 as uint16,
    uint32 as uint32, uint64 as uint64, uint8 as uint8, variant as variant,
)
from gpugraph.framework.errors import OpError as OpError
from gpugraph.framework.graph import (
    GRAPH_DEF_VERSION as GRAPH_DEF_VERSION, Graph as Graph, get_default_graph as get_default_graph,
    reset_default_graph as reset_default_graph,
)
from gpugraph.framework.graph_io.importer import import_graph_def as import_graph_def
from gpugraph.framework.graph_io.tensor_protos import (
    make_ndarray as make_ndarray, make_tensor_proto as make_tensor_proto,
)
from gpugraph.framework.graph_keys import GraphKeys as GraphKeys
from gpugraph.framework.indexed_slices import (
    IndexedSlices as IndexedSlices, convert_to_tensor_or_indexed_slices as convert_to_tensor_or_indexed_slices,
)
from gpugraph.framework.operation import Operation as Operation
from gpugraph.framework.scopes import (
    add_to_collection as add_to_collection, add_to_collections as add_to_collections, colocate_with as colocate_with,
    container as container, control_dependencies as control_dependencies, device as device,
    get_collection as get_collection, get_collection_ref as get_collection_ref, init_scope as init_scope,
    name_scope as name_scope, op_scope as op_scope,
)
from gpugraph.framework.sparse_tensor import SparseTensor as SparseTensor, SparseTensorValue as SparseTensorValue
from gpugraph.framework.tensor import Tensor as Tensor
from gpugraph.framework.tensor_shape import (
    Dimension as Dimension, TensorShape as TensorShape, dimension_at_index as dimension_at_index,
    dimension_value as dimension_value,
)
from gpugraph.ops import strings as _strings
from gpugraph.ops.array import core as _core, filling as _filling, slicing as _slicing
from gpugraph.ops.array.blocks import (
    batch_to_space as batch_to_space, batch_to_space_nd as batch_to_space_nd, depth_to_space as depth_to_space,
    space_to_batch as space_to_batch, space_to_batch_nd as space_to_batch_nd, space_to_depth as space_to_depth,
)
from gpugraph.ops.array.core import (
    group as group, identity as identity, identity_n as identity_n, no_op as no_op, placeholder as placeholder,
    placeholder_with_default as placeholder_with_default, stop_gradient as stop_gradient,
)
from gpugraph.ops.array.filling import (
    fill as fill, linspace as linspace, meshgrid as meshgrid, one_hot as one_hot, ones as ones, ones_like as ones_like,
    tile as tile, zeros as zeros, zeros_like as zeros_like,
)
from gpugraph.ops.array.gathering import (
    batch_gather as batch_gather, gather as gather, gather_nd as gather_nd, scatter_nd as scatter_nd,
    tensor_scatter_add as tensor_scatter_add, tensor_scatter_sub as tensor_scatter_sub,
    tensor_scatter_update as tensor_scatter_update,
)
from gpugraph.ops.array.joining import concat as concat, split as split, stack as stack, unstack as unstack
from gpugraph.ops.array.padding import pad as pad
from gpugraph.ops.array.partitions import (
    dynamic_partition as dynamic_partition, dynamic_stitch as dynamic_stitch, searchsorted as searchsorted,
    setdiff1d as setdiff1d, unique as unique, unique_with_counts as unique_with_counts,
)
from gpugraph.ops.array.reordering import reverse as reverse, reverse_sequence as reverse_sequence, roll as roll
from gpugraph.ops.array.selecting import (
    boolean_mask as boolean_mask, repeat as repeat, sequence_mask as sequence_mask, where as where,
    where_v2 as where_v2,
)
from gpugraph.ops.array.shapes import (
    bitcast as bitcast, broadcast_dynamic_shape as broadcast_dynamic_shape,
    broadcast_static_shape as broadcast_static_shape, broadcast_to as broadcast_to, ensure_shape as ensure_shape,
    expand_dims as expand_dims, invert_permutation as invert_permutation, rank as rank, reshape as reshape,
    shape as shape, shape_n as shape_n, size as size, squeeze as squeeze, transpose as transpose,
)
from gpugraph.ops.array.slicing import strided_slice as strided_slice
from gpugraph.ops.array.sorting import argsort as argsort, sort as sort
from gpugraph.ops.control_flow.assertions import (
    Assert as Assert, add_check_numerics_ops as add_check_numerics_ops, assert_equal as assert_equal,
    assert_greater as assert_greater, assert_greater_equal as assert_greater_equal, assert_integer as assert_integer,
    assert_less as assert_less, assert_less_equal as assert_less_equal, assert_near as assert_near,
    assert_negative as assert_negative, assert_non_negative as assert_non_negative,
    assert_non_positive as assert_non_positive, assert_none_equal as assert_none_equal,
    assert_positive as assert_positive, assert_proper_iterable as assert_proper_iterable, assert_rank as assert_rank,
    assert_rank_at_least as assert_rank_at_least, assert_rank_in as assert_rank_in,
    assert_same_float_dtype as assert_same_float_dtype, assert_scalar as assert_scalar, assert_type as assert_type,
    check_numerics as check_numerics, is_non_decreasing as is_non_decreasing, is_numeric_tensor as is_numeric_tensor,
    is_strictly_increasing as is_strictly_increasing, verify_tensor_all_finite as verify_tensor_all_finite,
)
from gpugraph.ops.control_flow.cases import case as case, switch_case as switch_case
from gpugraph.ops.control_flow.cond import cond as cond
from gpugraph.ops.control_flow.functional import foldl as foldl, foldr as foldr, map_fn as map_fn, scan as scan
from gpugraph.ops.control_flow.loops import while_loop as while_loop
from gpugraph.ops.control_flow.tensor_array import TensorArray as TensorArray
from gpugraph.ops.io import printing as _printing
from gpugraph.ops.io.callbacks import numpy_function as numpy_function, py_func as py_func
from gpugraph.ops.io.printing import Print as Print
from gpugraph.ops.linalg.contractions import einsum as einsum, tensordot as tensordot
from gpugraph.ops.linalg.diagonals import (
    diag as diag, diag_part as diag_part, eye as eye, matrix_band_part as matrix_band_part, matrix_diag as matrix_diag,
    matrix_diag_part as matrix_diag_part, matrix_set_diag as matrix_set_diag, matrix_transpose as matrix_transpose,
)
from gpugraph.ops.linalg.matmul import matmul as matmul
from gpugraph.ops.math.arithmetic import (
    abs as abs, accumulate_n as accumulate_n, add as add, add_n as add_n, ceil as ceil, div as div,
    div_no_nan as div_no_nan, divide as divide, floor as floor, floor_div as floor_div, floordiv as floordiv,
    floormod as floormod, maximum as maximum, minimum as minimum, multiply as multiply, negative as negative,
    pow as pow, realdiv as realdiv, reciprocal as reciprocal, rint as rint, round as round, scalar_mul as scalar_mul,
    sign as sign, square as square, squared_difference as squared_difference, subtract as subtract, truediv as truediv,
    truncatediv as truncatediv, truncatemod as truncatemod,
)
from gpugraph.ops.math.casts import (
    cast as cast, saturate_cast as saturate_cast, to_complex128 as to_complex128, to_complex64 as to_complex64,
    to_double as to_double, to_float as to_float, to_int32 as to_int32, to_int64 as to_int64,
)
from gpugraph.ops.math.clipping import (
    clip_by_average_norm as clip_by_average_norm, clip_by_global_norm as clip_by_global_norm,
    clip_by_norm as clip_by_norm, clip_by_value as clip_by_value, global_norm as global_norm,
)
from gpugraph.ops.math.comparisons import (
    equal as equal, greater as greater, greater_equal as greater_equal, is_finite as is_finite, is_inf as is_inf,
    is_nan as is_nan, less as less, less_equal as less_equal, logical_and as logical_and, logical_not as logical_not,
    logical_or as logical_or, logical_xor as logical_xor, not_equal as not_equal,
)
from gpugraph.ops.math.complex_numbers import (
    angle as angle, complex as complex, conj as conj, imag as imag, real as real,
)
from gpugraph.ops.math.counting import histogram_fixed_width as histogram_fixed_width, unravel_index as unravel_index
from gpugraph.ops.math.elementary import (
    acos as acos, acosh as acosh, asin as asin, asinh as asinh, atan as atan, atan2 as atan2, atanh as atanh,
    cos as cos, cosh as cosh, exp as exp, expm1 as expm1, log as log, log1p as log1p, rsqrt as rsqrt,
    sigmoid as sigmoid, sin as sin, sinh as sinh, sqrt as sqrt, tan as tan, tanh as tanh,
)
from gpugraph.ops.math.reductions import (
    arg_max as arg_max, arg_min as arg_min, argmax as argmax, argmin as argmin, count_nonzero as count_nonzero,
    reduce_all as reduce_all, reduce_any as reduce_any, reduce_logsumexp as reduce_logsumexp, reduce_max as reduce_max,
    reduce_mean as reduce_mean, reduce_min as reduce_min, reduce_prod as reduce_prod, reduce_sum as reduce_sum,
)
from gpugraph.ops.math.scans import cumprod as cumprod, cumsum as cumsum
from gpugraph.ops.math.segments import (
    bincount as bincount, segment_max as segment_max, segment_mean as segment_mean, segment_min as segment_min,
    segment_prod as segment_prod, segment_sum as segment_sum, sparse_segment_mean as sparse_segment_mean,
    sparse_segment_sqrt_n as sparse_segment_sqrt_n, sparse_segment_sum as sparse_segment_sum,
    unsorted_segment_max as unsorted_segment_max, unsorted_segment_mean as unsorted_segment_mean,
    unsorted_segment_min as unsorted_segment_min, unsorted_segment_prod as unsorted_segment_prod,
    unsorted_segment_sqrt_n as unsorted_segment_sqrt_n, unsorted_segment_sum as unsorted_segment_sum,
)
from gpugraph.ops.math.special import (
    digamma as digamma, erf as erf, erfc as erfc, lbeta as lbeta, lgamma as lgamma, polygamma as polygamma,
)
from gpugraph.ops.nn.activations import log_sigmoid as log_sigmoid
from gpugraph.ops.nn.patches import extract_image_patches as extract_image_patches
from gpugraph.ops.random.sampling import (
    get_seed as get_seed, multinomial as multinomial, random_gamma as random_gamma, random_normal as random_normal,
    random_poisson as random_poisson, random_shuffle as random_shuffle, random_uniform as random_uniform,
    set_random_seed as set_random_seed, truncated_normal as truncated_normal,
)
from gpugraph.ops.sparse.sparse_math import (
    edit_distance as edit_distance, sparse_add as sparse_add, sparse_reduce_sum as sparse_reduce_sum,
    sparse_tensor_dense_matmul as sparse_tensor_dense_matmul,
)
from gpugraph.ops.sparse.structure import (
    convert_to_tensor_or_sparse_tensor as convert_to_tensor_or_sparse_tensor, sparse_concat as sparse_concat,
    sparse_fill_empty_rows as sparse_fill_empty_rows, sparse_placeholder as sparse_placeholder,
    sparse_reorder as sparse_reorder, sparse_reshape as sparse_reshape, sparse_retain as sparse_retain,
    sparse_slice as sparse_slice, sparse_tensor_to_dense as sparse_tensor_to_dense, sparse_to_dense as sparse_to_dense,
    sparse_to_indicator as sparse_to_indicator, sparse_transpose as sparse_transpose,
)
from gpugraph.ops.state.assignments import (
    assign as assign, assign_add as assign_add, assign_sub as assign_sub, count_up_to as count_up_to,
    is_variable_initialized as is_variable_initialized,
)
from gpugraph.ops.state.lookup import tables_initializer as tables_initializer
from gpugraph.ops.state.scatter import (
    scatter_add as scatter_add, scatter_div as scatter_div, scatter_max as scatter_max, scatter_min as scatter_min,
    scatter_mul as scatter_mul, scatter_nd_add as scatter_nd_add, scatter_nd_sub as scatter_nd_sub,
    scatter_nd_update as scatter_nd_update, scatter_sub as scatter_sub, scatter_update as scatter_update,
)
from gpugraph.ops.strings import (
    as_string as as_string, decode_base64 as decode_base64, encode_base64 as encode_base64, read_file as read_file,
    reduce_join as reduce_join, regex_replace as regex_replace, string_join as string_join,
    string_split as string_split, string_to_hash_bucket_fast as string_to_hash_bucket_fast,
    string_to_number as string_to_number, substr as substr, write_file as write_file,
)
from gpugraph.patches import (
    install_as_tensorflow as install_as_tensorflow, load_ipython_extension as load_ipython_extension,
)
from gpugraph.platform import private_members as _private_members
from gpugraph.platform import modes as _modes
from gpugraph.platform.logs import get_logger as get_logger
from gpugraph.platform.modes import (
    enable_eager_execution as enable_eager_execution, enable_v2_behavior as enable_v2_behavior,
    executing_eagerly as executing_eagerly,
)
from gpugraph.platform.version import (
    GIT_VERSION as GIT_VERSION, GPUGRAPH_VERSION as GPUGRAPH_VERSION,
    GRAPH_DEF_VERSION_MIN_CONSUMER as GRAPH_DEF_VERSION_MIN_CONSUMER,
    GRAPH_DEF_VERSION_MIN_PRODUCER as GRAPH_DEF_VERSION_MIN_PRODUCER, VERSION as VERSION,
)
from gpugraph.session.session import InteractiveSession as InteractiveSession, Session as Session
from gpugraph.variables import initializers as _initializers
from gpugraph.variables.collections import (
    assert_variables_initialized as assert_variables_initialized, global_variables as global_variables,
    global_variables_initializer as global_variables_initializer, local_variables as local_variables,
    local_variables_initializer as local_variables_initializer, model_variables as model_variables,
    moving_average_variables as moving_average_variables,
    report_uninitialized_variables as report_uninitialized_variables, trainable_variables as trainable_variables,
    variables_initializer as variables_initializer,
)
from gpugraph.variables.partitioned import (
    fixed_size_partitioner as fixed_size_partitioner, min_max_variable_partitioner as min_max_variable_partitioner,
    variable_axis_size_partitioner as variable_axis_size_partitioner,
)
from gpugraph.variables.registry import (
    disable_resource_variables as disable_resource_variables, enable_resource_variables as enable_resource_variables,
    resource_variables_enabled as resource_variables_enabled,
)
from gpugraph.variables.scope import (
    AUTO_REUSE as AUTO_REUSE, VariableScope as VariableScope, get_variable_scope as get_variable_scope,
    variable_op_scope as variable_op_scope, variable_scope as variable_scope,
)
from gpugraph.variables.sharing import (
    get_local_variable as get_local_variable, get_variable as get_variable, no_regularizer as no_regularizer,
)
from gpugraph.variables.template import make_template as make_template
from gpugraph.variables.variable import (
    Variable as Variable, VariableAggregation as VariableAggregation,
    VariableSynchronization as VariableSynchronization,
)

NoGradient = NotDifferentiable
__git_version__ = GIT_VERSION
__version__ = VERSION
constant_initializer = _initializers.Constant
control_flow_v2_enabled = _modes.is_v2_enabled
disable_control_flow_v2 = _modes.keep_v1_behavior
disable_eager_execution = _modes.keep_v1_behavior
disable_tensor_equality = _modes.keep_v1_behavior
disable_v2_behavior = _modes.keep_v1_behavior
disable_v2_tensorshape = _modes.keep_v1_behavior
get_static_value = _static_values.constant_value
glorot_normal_initializer = _initializers.GlorotNormal
glorot_uniform_initializer = _initializers.GlorotUniform
initialize_all_tables = tables_initializer
initialize_all_variables = global_variables_initializer
initialize_local_variables = local_variables_initializer
initialize_variables = variables_initializer
lin_space = linspace
mod = floormod
newaxis = None
ones_initializer = _initializers.Ones
orthogonal_initializer = _initializers.Orthogonal
print = _printing.print_
random_normal_initializer = _initializers.RandomNormal
random_uniform_initializer = _initializers.RandomUniform
range = _filling.range_
reverse_v2 = reverse
slice = _slicing.slice_
string_strip = _strings.strip
tensor_scatter_nd_add = tensor_scatter_add
tensor_scatter_nd_sub = tensor_scatter_sub
tensor_scatter_nd_update = tensor_scatter_update
truncated_normal_initializer = _initializers.TruncatedNormal
tuple = _core.gated_tuple
uniform_unit_scaling_initializer = _initializers.UniformUnitScaling
variance_scaling_initializer = _initializers.VarianceScaling
zeros_initializer = _initializers.Zeros

if _typing.TYPE_CHECKING:
    from gpugraph.api import (
        app as app, bitwise as bitwise, compat as compat, contrib as contrib, data as data, debugging as debugging,
        distributions as distributions, dtypes as dtypes, errors as errors, flags as flags, gfile as gfile,
        graph_util as graph_util, image as image, initializers as initializers, io as io, keras as keras,
        layers as layers, linalg as linalg, logging as logging, lookup as lookup, losses as losses, manip as manip,
        math as math, metrics as metrics, nest as nest, nn as nn, python_io as python_io, queue as queue,
        random as random, saved_model as saved_model, signal as signal, sparse as sparse, spectral as spectral,
        strings as strings, summary as summary, test as test, train as train, version as version,
    )
    from gpugraph.autodiff.custom import grad_pass_through as grad_pass_through, recompute_grad as recompute_grad
    from gpugraph.autodiff.tape import GradientTape as GradientTape
    from gpugraph.formats.protos import (
        AttrValue as AttrValue, ConfigProto as ConfigProto, Event as Event, GPUOptions as GPUOptions,
        GraphDef as GraphDef, GraphOptions as GraphOptions, HistogramProto as HistogramProto, LogMessage as LogMessage,
        MetaGraphDef as MetaGraphDef, NameAttrList as NameAttrList, NodeDef as NodeDef,
        OptimizerOptions as OptimizerOptions, RunMetadata as RunMetadata, RunOptions as RunOptions,
        SessionLog as SessionLog, Summary as Summary, SummaryMetadata as SummaryMetadata, TensorInfo as TensorInfo,
    )
    from gpugraph.framework.dtypes import (
        QUANTIZED_DTYPES as QUANTIZED_DTYPES, bfloat16 as bfloat16, qint16 as qint16, qint32 as qint32, qint8 as qint8,
        quint16 as quint16, quint8 as quint8,
    )
    from gpugraph.framework.module import Module as Module
    from gpugraph.framework.specs import (
        IndexedSlicesSpec as IndexedSlicesSpec, SparseTensorSpec as SparseTensorSpec, TensorSpec as TensorSpec,
        TypeSpec as TypeSpec,
    )
    from gpugraph.functions.py_function import py_function as py_function
    from gpugraph.inputs.accumulators import (
        ConditionalAccumulator as ConditionalAccumulator, ConditionalAccumulatorBase as ConditionalAccumulatorBase,
        SparseConditionalAccumulator as SparseConditionalAccumulator,
    )
    from gpugraph.inputs.datasets.values import OptionalSpec as OptionalSpec
    from gpugraph.inputs.file_patterns import matching_files as matching_files
    from gpugraph.inputs.parsing.conversions import (
        decode_compressed as decode_compressed, decode_json_example as decode_json_example,
    )
    from gpugraph.inputs.parsing.decoding import decode_csv as decode_csv, decode_raw as decode_raw
    from gpugraph.inputs.parsing.examples import (
        FixedLenFeature as FixedLenFeature, FixedLenSequenceFeature as FixedLenSequenceFeature,
        SparseFeature as SparseFeature, VarLenFeature as VarLenFeature, parse_example as parse_example,
        parse_single_example as parse_single_example, parse_single_sequence_example as parse_single_sequence_example,
    )
    from gpugraph.inputs.queues.queues import (
        FIFOQueue as FIFOQueue, PaddingFIFOQueue as PaddingFIFOQueue, QueueBase as QueueBase,
        RandomShuffleQueue as RandomShuffleQueue,
    )
    from gpugraph.inputs.queues.queues import PriorityQueue as PriorityQueue
    from gpugraph.inputs.queues.readers import (
        FixedLengthRecordReader as FixedLengthRecordReader, IdentityReader as IdentityReader, ReaderBase as ReaderBase,
        TFRecordReader as TFRecordReader, TextLineReader as TextLineReader, WholeFileReader as WholeFileReader,
    )
    from gpugraph.inputs.queues.readers import LMDBReader as LMDBReader
    from gpugraph.networks.metrics.confusion_matrices import confusion_matrix as confusion_matrix
    from gpugraph.ops.array.older_forms import guarantee_const as guarantee_const, parallel_stack as parallel_stack
    from gpugraph.ops.control_flow.critical_section import CriticalSection as CriticalSection
    from gpugraph.ops.control_flow.tensor_array import TensorArraySpec as TensorArraySpec
    from gpugraph.ops.control_flow.vectorizing import vectorized_map as vectorized_map
    from gpugraph.ops.image.geometry import random_crop as random_crop
    from gpugraph.ops.io.printing import timestamp as timestamp
    from gpugraph.ops.io.serialization import parse_tensor as parse_tensor, serialize_tensor as serialize_tensor
    from gpugraph.ops.linalg.decompositions import (
        qr as qr, self_adjoint_eig as self_adjoint_eig, self_adjoint_eigvals as self_adjoint_eigvals, svd as svd,
    )
    from gpugraph.ops.linalg.matmul import sparse_matmul as sparse_matmul
    from gpugraph.ops.linalg.matrix_functions import matrix_square_root as matrix_square_root
    from gpugraph.ops.linalg.norms import norm as norm
    from gpugraph.ops.linalg.solvers import (
        cholesky as cholesky, cholesky_solve as cholesky_solve, cross as cross,
        matrix_determinant as matrix_determinant, matrix_inverse as matrix_inverse, matrix_solve as matrix_solve,
        matrix_solve_ls as matrix_solve_ls, matrix_triangular_solve as matrix_triangular_solve, trace as trace,
    )
    from gpugraph.ops.math.casts import to_bfloat16 as to_bfloat16
    from gpugraph.ops.math.fourier import (
        fft as fft, fft2d as fft2d, fft3d as fft3d, ifft as ifft, ifft2d as ifft2d, ifft3d as ifft3d,
    )
    from gpugraph.ops.math.integrals import betainc as betainc, igamma as igamma, igammac as igammac, zeta as zeta
    from gpugraph.ops.math.thresholds import histogram_fixed_width_bins as histogram_fixed_width_bins
    from gpugraph.ops.nn.dilation import required_space_to_batch_paddings as required_space_to_batch_paddings
    from gpugraph.ops.nn.patches import extract_volume_patches as extract_volume_patches
    from gpugraph.ops.quantization.integers import (
        dequantize as dequantize, quantize as quantize, quantize_v2 as quantize_v2,
        quantized_concat as quantized_concat,
    )
    from gpugraph.ops.quantization.simulated import (
        fake_quant_with_min_max_args as fake_quant_with_min_max_args,
        fake_quant_with_min_max_args_gradient as fake_quant_with_min_max_args_gradient,
        fake_quant_with_min_max_vars as fake_quant_with_min_max_vars,
        fake_quant_with_min_max_vars_gradient as fake_quant_with_min_max_vars_gradient,
        fake_quant_with_min_max_vars_per_channel as fake_quant_with_min_max_vars_per_channel,
        fake_quant_with_min_max_vars_per_channel_gradient as fake_quant_with_min_max_vars_per_channel_gradient,
    )
    from gpugraph.ops.ragged.spec import RaggedTensorSpec as RaggedTensorSpec
    from gpugraph.ops.ragged.tensor import RaggedTensor as RaggedTensor
    from gpugraph.ops.sparse.extremes import (
        sparse_maximum as sparse_maximum, sparse_minimum as sparse_minimum, sparse_reduce_max as sparse_reduce_max,
        sparse_reduce_max_sparse as sparse_reduce_max_sparse, sparse_reduce_sum_sparse as sparse_reduce_sum_sparse,
        sparse_softmax as sparse_softmax,
    )
    from gpugraph.ops.sparse.layout import (
        sparse_mask as sparse_mask, sparse_reset_shape as sparse_reset_shape, sparse_split as sparse_split,
    )
    from gpugraph.ops.sparse.serialization import (
        deserialize_many_sparse as deserialize_many_sparse, serialize_many_sparse as serialize_many_sparse,
        serialize_sparse as serialize_sparse,
    )
    from gpugraph.ops.sparse.structure import sparse_merge as sparse_merge
    from gpugraph.ops.state.scatter import batch_scatter_update as batch_scatter_update
    from gpugraph.ops.state.session_tensors import (
        delete_session_tensor as delete_session_tensor, get_session_handle as get_session_handle,
        get_session_tensor as get_session_tensor,
    )
    from gpugraph.ops.strings import (
        fingerprint as fingerprint, string_to_hash_bucket as string_to_hash_bucket,
        string_to_hash_bucket_strong as string_to_hash_bucket_strong,
    )
    from gpugraph.platform.version import (
        COMPILER_VERSION as COMPILER_VERSION, CXX11_ABI_FLAG as CXX11_ABI_FLAG, MONOLITHIC_BUILD as MONOLITHIC_BUILD,
    )
    from gpugraph.summaries.drawing import show_graph as show_graph
    from gpugraph.variables.collections import all_variables as all_variables
    from gpugraph.variables.registry import variable_creator_scope as variable_creator_scope
    from gpugraph.variables.sharing import create_partitioned_variables as create_partitioned_variables

_private_members.install()
_namespaces.complete(__name__)
