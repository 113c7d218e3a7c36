"""What Python and the libraries beside TF1 had in its day and have dropped since, where an exact equivalent exists.

The table holds only text, so reading it imports nothing. `restoring.py` carries it out, and `gpugraph check` reads it.
"""

from __future__ import annotations

import enum
from typing import NamedTuple


class Kind(enum.Enum):
    """How an entry is put in place."""

    NAME = enum.auto()  # a name that its module lacks; the source gives the value
    MEMBER = enum.auto()  # an attribute that a class lacks; likewise
    WRAPPER = enum.auto()  # a function or method that takes less than it did; the source is called with it
    POSITIONAL = enum.auto()  # a function or method with parameters that are now keyword-only; see `_positional`
    MODULE = enum.auto()  # a module that cannot be found; it gets the names of the source, if there is one


class Entry(NamedTuple):
    """One thing that is restored."""

    patch: str
    kind: Kind
    module: str
    name: str  # dotted, for a class's
    source: str  # `module:dotted.name`. A module that starts with a dot is in this package


def _entries(patch: str, kind: Kind, module: str, home: str, words: str) -> list[Entry]:
    """Each word is `name`, or `name=other` if it has another name in `home`."""
    pairs = (word.partition("=") for word in words.split())
    return [Entry(patch, kind, module, name, f"{home}:{other or name.rpartition('.')[2]}") for name, _, other in pairs]


def _module(patch: str, module: str, source: str = "") -> Entry:
    return Entry(patch, Kind.MODULE, module, "", source)


def _positional(module: str, names: str, parameters: str) -> list[Entry]:
    """The source is the parameters in their old order, as far as today's function still has them."""
    return [Entry("keyword-only", Kind.POSITIONAL, module, name, parameters) for name in names.split()]


NAME, MEMBER, WRAPPER = Kind.NAME, Kind.MEMBER, Kind.WRAPPER
_NUMPY = ".old_numpy_aliases"

_ABCS = """
    AsyncGenerator AsyncIterable AsyncIterator Awaitable Callable Collection Container Coroutine Generator Hashable
    ItemsView Iterable Iterator KeysView Mapping MappingView MutableMapping MutableSequence MutableSet Reversible
    Sequence Set Sized ValuesView"""
_ASSERTIONS = """
    TestCase.assertEquals=TestCase.assertEqual TestCase.assertNotEquals=TestCase.assertNotEqual
    TestCase.assertAlmostEquals=TestCase.assertAlmostEqual TestCase.assertRaisesRegexp=TestCase.assertRaisesRegex
    TestCase.assertRegexpMatches=TestCase.assertRegex TestCase.assert_=TestCase.assertTrue"""
_NUMPY_SPELLINGS = """
    bool8=bool_ int0=intp uint0=uintp object0=object_ float_=float64 complex_=complex128 cfloat=complex128
    singlecomplex=complex64 longfloat=longdouble string_=bytes_ unicode_=str_ Inf=inf Infinity=inf infty=inf PINF=inf
    NaN=nan NAN=nan alltrue=all sometrue=any product=prod cumproduct=cumprod round_=round row_stack=vstack
    trapz=trapezoid mat=asmatrix rank=ndim AxisError=exceptions.AxisError ComplexWarning=exceptions.ComplexWarning
    RankWarning=exceptions.RankWarning VisibleDeprecationWarning=exceptions.VisibleDeprecationWarning"""
_NUMPY_IN_SCIPY = """
    absolute all any arange argmax argmin argsort around array asarray ceil clip concatenate cos cumsum diag dot empty
    exp eye float32 float64 floor hstack inf int32 int64 isnan linspace maximum mean median minimum nan newaxis ones pi
    prod random reshape shape sin sort std sum tanh tile transpose uint8 unique var vstack where zeros
    rand=random.rand randn=random.randn"""
_WINDOWS = "bartlett blackman blackmanharris boxcar gaussian hamming hann hanning=hann kaiser triang tukey"
_FRAMING = "hop_length win_length window center"
_SCORING = "labels pos_label average"

TABLE = (
    *_entries("python", NAME, "collections", "collections.abc", _ABCS),
    *_entries("python", NAME, "inspect", ".old_python", "getargspec"),
    *_entries("python", NAME, "inspect", "gpugraph.platform.inspection", "ArgSpec"),
    *_entries("python", NAME, "time", ".old_python", "clock"),
    *_entries("python", NAME, "fractions", ".old_python", "gcd"),
    *_entries("python", NAME, "base64", "base64", "encodestring=encodebytes decodestring=decodebytes"),
    *_entries("python", NAME, "configparser", "configparser", "SafeConfigParser=ConfigParser"),
    *_entries("python", MEMBER, "configparser", "configparser", "RawConfigParser.readfp=RawConfigParser.read_file"),
    *_entries("python", MEMBER, "threading", "threading", "Thread.isAlive=Thread.is_alive"),
    *_entries("python", MEMBER, "array", "array", "array.tostring=array.tobytes array.fromstring=array.frombytes"),
    *_entries("python", MEMBER, "xml.etree.ElementTree", ".old_python", "Element.getchildren Element.getiterator"),
    *_entries("python", MEMBER, "xml.etree.ElementTree", ".old_python", "ElementTree.getiterator"),
    *_entries("python", MEMBER, "html.parser", ".old_python", "HTMLParser.unescape"),
    *_entries("python", MEMBER, "unittest", "unittest", _ASSERTIONS),
    *_entries("python", WRAPPER, "json", ".old_python", "loads=ignoring_encoding"),
    *_entries("python", WRAPPER, "random", ".old_python", "sample=sampling_sets seed=seeding_by_hash"),
    *_entries("python", WRAPPER, "random", ".old_python", "randint=taking_whole_floats randrange=taking_whole_floats"),
    _module("python", "imp"),
    *_entries("python", NAME, "imp", ".old_python", "load_source"),
    *_entries("python", NAME, "imp", "importlib", "reload"),
    *_entries("python", NAME, "imp", "types", "new_module=ModuleType"),
    *(_module("python", f"distutils{part}") for part in ("", ".dir_util", ".spawn", ".util", ".version")),
    *_entries("python", NAME, "distutils.dir_util", ".old_distutils", "copy_tree"),
    *_entries("python", NAME, "distutils.spawn", ".old_distutils", "find_executable"),
    *_entries("python", NAME, "distutils.util", ".old_distutils", "strtobool"),
    *_entries("python", NAME, "distutils.version", ".old_distutils", "LooseVersion StrictVersion"),
    *_entries("numpy-names", NAME, "numpy", "builtins", "float int complex object str unicode=str"),
    *_entries("numpy-names", NAME, "numpy", "numpy", _NUMPY_SPELLINGS),
    *_entries("numpy-names", NAME, "numpy", _NUMPY, "NINF NZERO PZERO alen asfarray asscalar cast in1d"),
    *_entries("numpy-names", NAME, "numpy", _NUMPY, "issubclass_ issubsctype math msort sctypes warnings"),
    *_entries("numpy-names", NAME, "numpy.lib", "numpy", "pad"),
    _module("numpy-names", "numpy.core.umath_tests"),
    *_entries("numpy-names", NAME, "numpy.core.umath_tests", _NUMPY, "inner1d"),
    *_entries("numpy-names", WRAPPER, "numpy", _NUMPY, "__all__=with_old_constants"),
    *_entries("numpy-arguments", WRAPPER, "numpy", _NUMPY, "reshape=with_newshape fromstring=with_binary_mode"),
    *_entries("numpy-arguments", WRAPPER, "numpy", _NUMPY, "percentile=with_interpolation"),
    *_entries("numpy-arguments", WRAPPER, "numpy", _NUMPY, "quantile=with_interpolation stack=with_iterators"),
    *_entries("numpy-arguments", WRAPPER, "numpy", _NUMPY, "hstack=with_iterators vstack=with_iterators"),
    *_entries("numpy-methods", MEMBER, "numpy", _NUMPY, "ndarray.tostring generic.tostring"),
    *_entries("numpy-methods", MEMBER, "numpy", _NUMPY, "ndarray.ptp ndarray.itemset ndarray.newbyteorder"),
    *_entries("ragged-arrays", WRAPPER, "numpy", _NUMPY, "array=lenient asarray=lenient"),
    *_entries("ragged-arrays", WRAPPER, "numpy", _NUMPY, "save=saving_ragged savez=saving_ragged"),
    *_entries("ragged-arrays", WRAPPER, "numpy", _NUMPY, "savez_compressed=saving_ragged"),
    *_entries("one-element-arrays", WRAPPER, "numpy", _NUMPY, "ndarray.__float__=of_one_element"),
    *_entries("one-element-arrays", WRAPPER, "numpy", _NUMPY, "ndarray.__int__=of_one_element"),
    *_entries("one-element-arrays", WRAPPER, "numpy", _NUMPY, "ndarray.__complex__=of_one_element"),
    *_entries("scipy", NAME, "scipy", "numpy", _NUMPY_IN_SCIPY),
    *_entries("scipy", NAME, "scipy", "numpy", "log=emath.log log2=emath.log2 log10=emath.log10 sqrt=emath.sqrt"),
    *_entries("scipy", NAME, "scipy", ".old_libraries", "misc=scipy_misc"),
    _module("scipy", "scipy.misc"),
    *_entries("scipy", NAME, "scipy.misc", ".old_images", "bytescale fromimage imfilter imread imresize imrotate"),
    *_entries("scipy", NAME, "scipy.misc", ".old_images", "imsave toimage"),
    *_entries("scipy", NAME, "scipy.misc", "scipy.special", "comb factorial factorial2 logsumexp"),
    *_entries("scipy", NAME, "scipy.ndimage", ".old_images", "imread"),
    *(_module("scipy", f"scipy.ndimage.{part}", "scipy.ndimage") for part in ("filters", "interpolation")),
    *(_module("scipy", f"scipy.ndimage.{part}", "scipy.ndimage") for part in ("measurements", "morphology")),
    *_entries("scipy", NAME, "scipy.integrate", "scipy.integrate", "trapz=trapezoid cumtrapz=cumulative_trapezoid"),
    *_entries("scipy", NAME, "scipy.signal", "scipy.signal.windows", _WINDOWS),
    *_entries("scipy", MEMBER, "scipy.sparse", ".old_libraries", "spmatrix.A=dense spmatrix.H=conjugate_transpose"),
    *(_module("scipy", f"scipy.sparse.linalg.eigen{part}", "scipy.sparse.linalg") for part in ("", ".arpack")),
    _module("scipy", "scipy.sparse.linalg.eigen.arpack.arpack", "scipy.sparse.linalg"),
    *_entries("pillow", NAME, "PIL.Image", "PIL.Image", "ANTIALIAS=LANCZOS CUBIC=BICUBIC LINEAR=BILINEAR"),
    *_entries("pillow", NAME, "PIL", "PIL", "PILLOW_VERSION=__version__"),
    *_entries("pillow", MEMBER, "PIL.ImageFont", ".old_libraries", "FreeTypeFont.getsize ImageFont.getsize"),
    *_entries("pillow", MEMBER, "PIL.ImageDraw", ".old_libraries", "ImageDraw.textsize"),
    *_entries("libraries", WRAPPER, "yaml", ".old_libraries", "load=with_default_loader load_all=with_default_loader"),
    *_entries("libraries", MEMBER, "h5py", ".old_libraries", "Dataset.value=whole_dataset"),
    *_entries("libraries", WRAPPER, "h5py", ".old_libraries", "AttributeManager.__getitem__=with_decodable_text"),
    *_entries("libraries", WRAPPER, "h5py", ".old_libraries", "AttributeManager.__setitem__=with_fixed_length_bytes"),
    *_entries("libraries", MEMBER, "pandas", ".old_libraries", "DataFrame.as_matrix Series.as_matrix"),
    *_entries("libraries", MEMBER, "pandas", "pandas", "DataFrame.iteritems=DataFrame.items"),
    *_entries("libraries", MEMBER, "pandas", "pandas", "Series.iteritems=Series.items"),
    *_entries("libraries", NAME, "matplotlib.cm", "matplotlib.pyplot", "get_cmap"),
    *_entries("libraries", NAME, "networkx", "networkx", "from_numpy_matrix=from_numpy_array"),
    *_entries("libraries", NAME, "networkx", "networkx", "from_scipy_sparse_matrix=from_scipy_sparse_array"),
    *_entries("libraries", NAME, "networkx", ".old_libraries", "to_numpy_matrix to_scipy_sparse_matrix"),
    _module("libraries", "sklearn.externals.joblib", "joblib"),
    _module("libraries", "sklearn.externals.six", "six"),
    _module("libraries", "sklearn.cross_validation"),
    *_entries("libraries", NAME, "sklearn.cross_validation", "sklearn.model_selection", "train_test_split"),
    _module("libraries", "librosa.output"),
    *_entries("libraries", NAME, "librosa", ".old_libraries", "output=librosa_output"),
    *_entries("libraries", NAME, "librosa.output", ".old_libraries", "write_wav"),
    *_entries("libraries", NAME, "librosa.feature", "librosa.feature", "rmse=rms"),
    *_positional("librosa.core.audio", "load", "path sr mono offset duration dtype"),
    *_positional("librosa.core.audio", "resample", "y orig_sr target_sr res_type fix scale"),
    *_positional("librosa.core.audio", "get_duration", "y sr S n_fft hop_length center"),
    *_positional("librosa.core.constantq", "cqt", "y sr hop_length fmin n_bins bins_per_octave"),
    *_positional("librosa.core.spectrum", "stft", f"y n_fft {_FRAMING} dtype pad_mode"),
    *_positional("librosa.core.spectrum", "istft", f"stft_matrix {_FRAMING} dtype length"),
    *_positional("librosa.core.spectrum", "griffinlim", f"S n_iter {_FRAMING} dtype length"),
    *_positional("librosa.core.spectrum", "magphase", "D power"),
    *_positional("librosa.core.spectrum", "amplitude_to_db power_to_db", "S ref amin top_db"),
    *_positional("librosa.core.spectrum", "db_to_amplitude db_to_power", "S_db ref"),
    *_positional("librosa.effects", "split trim", "y top_db ref frame_length hop_length"),
    *_positional("librosa.effects", "pitch_shift", "y sr n_steps bins_per_octave"),
    *_positional("librosa.effects", "time_stretch", "y rate"),
    *_positional("librosa.feature.spectral", "chroma_stft", "y sr S norm n_fft hop_length"),
    *_positional("librosa.feature.spectral", "melspectrogram spectral_centroid", "y sr S n_fft hop_length"),
    *_positional("librosa.feature.spectral", "mfcc", "y sr S n_mfcc dct_type norm"),
    *_positional("librosa.feature.spectral", "rms", "y S frame_length hop_length center pad_mode"),
    *_positional("librosa.feature.spectral", "zero_crossing_rate", "y frame_length hop_length center"),
    *_positional("librosa.feature.utils", "delta", "data width order axis mode"),
    *_positional("librosa.filters", "mel", "sr n_fft n_mels fmin fmax htk"),
    *_positional("librosa.util.files", "find_files", "directory ext recurse"),
    *_positional("librosa.util.utils", "frame", "x frame_length hop_length axis"),
    *_positional("librosa.util.utils", "fix_length pad_center", "data size axis"),
    *_positional("librosa.util.utils", "normalize", "S norm axis threshold fill"),
    *_positional("pandas", "concat", "objs axis join"),
    *_positional("pandas", "read_csv", "filepath_or_buffer sep"),
    *_positional("pandas", "DataFrame.drop", "self labels axis"),
    *_positional("sklearn.metrics", "accuracy_score", "y_true y_pred normalize sample_weight"),
    *_positional("sklearn.metrics", "classification_report", "y_true y_pred labels target_names"),
    *_positional("sklearn.metrics", "confusion_matrix", "y_true y_pred labels sample_weight"),
    *_positional("sklearn.metrics", "f1_score precision_score recall_score", f"y_true y_pred {_SCORING}"),
    *_positional("sklearn.metrics", "precision_recall_fscore_support", f"y_true y_pred beta {_SCORING}"),
    *_positional("sklearn.metrics", "precision_recall_curve roc_curve", "y_true y_score pos_label sample_weight"),
    *_positional("sklearn.metrics", "roc_auc_score", "y_true y_score average sample_weight"),
    *_positional("sklearn.model_selection", "KFold.__init__", "self n_splits shuffle random_state"),
    *_positional("sklearn.model_selection", "StratifiedKFold.__init__", "self n_splits shuffle random_state"),
    *_positional("sklearn.preprocessing", "label_binarize", "y classes neg_label pos_label"),
    *_positional("sklearn.preprocessing", "normalize", "X norm axis copy"),
    *_positional("sklearn.preprocessing", "scale", "X axis with_mean with_std copy"),
    *_positional("sklearn.utils.class_weight", "compute_class_weight", "class_weight classes y"),
    *_entries("versions", WRAPPER, "pkg_resources", ".versions", "working_set=with_tensorflow"),
)
