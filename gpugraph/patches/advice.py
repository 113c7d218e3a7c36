"""What has changed since TF1's day and cannot be restored safely: how it shows, its cause and the remedy."""

from __future__ import annotations

import re
import traceback
from types import ModuleType
from typing import NamedTuple

from gpugraph.patches.callers import is_program

PYTHON_2 = (
    "This is Python 2 source. Convert a copy of the project with `2to3 -w DIRECTORY`; where Python has no 2to3, "
    "`pip install fissix` and run `python -m fissix -w DIRECTORY`. Then look at each `/` between integers, which "
    "was `//`."
)
PYTHON_2_MODULES = "ConfigParser|Queue|StringIO|Tkinter|__builtin__|cPickle|cStringIO|httplib|urllib2|urlparse"
PYTHON_2_BUILTINS = "basestring|execfile|long|raw_input|reduce|reload|unichr|unicode|xrange"

# Each name, or module with all that is in it, and what to use in its place.
GONE = {
    "cgi.escape": "html.escape(text, quote=False)",
    "imp.find_module": "importlib.util.find_spec",
    "imp.load_module": "importlib.import_module",
    "inspect.formatargspec": "str(inspect.signature(function))",
    "librosa.display.waveplot": "librosa.display.waveshow",
    "librosa.logamplitude": "librosa.power_to_db, with ref for ref_power",
    "matplotlib.mlab.normpdf": "scipy.stats.norm.pdf",
    "matplotlib.pyplot.hold": "nothing: axes always hold",
    "numpy.find_common_type": "np.result_type, which treats scalars in another way",
    "numpy.set_string_function": "np.set_printoptions(formatter=...)",
    "pandas.DataFrame.append": "pd.concat([frame, other])",
    "pandas.DataFrame.ix": ".loc for labels, or .iloc for positions",
    "pandas.rolling_mean": "series.rolling(window).mean()",
    "platform.linux_distribution": "platform.freedesktop_os_release()",
    "scipy.integrate.simps": "scipy.integrate.simpson, which differs for an even number of points",
    "scipy.linalg.pinv2": "scipy.linalg.pinv, whose default cutoff differs",
    "scipy.misc.derivative": "scipy.differentiate.derivative",
    "scipy.misc.imshow": "matplotlib.pyplot.imshow",
    "scipy.stats.itemfreq": "np.unique(a, return_counts=True)",
    "skimage.measure.compare_psnr": "skimage.metrics.peak_signal_noise_ratio",
    "skimage.measure.compare_ssim": "skimage.metrics.structural_similarity, with channel_axis and data_range",
    "sklearn.cross_validation.KFold": "sklearn.model_selection.KFold(n_splits).split(x)",
    "sklearn.cross_validation.StratifiedKFold": "sklearn.model_selection.StratifiedKFold(n_splits).split(x, y)",
    "sklearn.datasets.fetch_mldata": "sklearn.datasets.fetch_openml",
    "sklearn.datasets.load_boston": "a copy of the data, or sklearn.datasets.fetch_california_housing",
    "sklearn.grid_search": "sklearn.model_selection, whose results are in cv_results_",
    "sklearn.preprocessing.Imputer": "sklearn.impute.SimpleImputer",
    "sklearn.utils.linear_assignment_": "np.transpose(scipy.optimize.linear_sum_assignment(cost))",
}


class Symptom(NamedTuple):
    """An error by which a change shows. `pattern` is looked for in its message."""

    kind: type[Exception]
    pattern: str
    advice: str


SYMPTOMS = (
    Symptom(
        Exception,
        r"(?s)^(?=.*\bfloat64)(?=.*\bfloat32).*(does not match|requested dtype|don't all match|same (d?type))",
        "Since NumPy 2, an array of float32 times a float64 scalar, such as np.sqrt(k), is float64. If that is where "
        "this float64 comes from, put float() round the scalar, or .astype(np.float32) after the product.",
    ),
    Symptom(
        OverflowError,
        r"Python integer -?\d+ out of bounds",
        "NumPy 1 widened or wrapped an integer that did not fit its array's dtype, and NumPy 2 refuses it. Convert "
        "the array first, as in a.astype(np.int32); or, to wrap round, write np.array(n).astype(dtype).",
    ),
    Symptom(
        ValueError,
        r"allow_pickle=False|contains pickled",
        "Since NumPy 1.16.3, np.load reads no pickles unless asked, as they can run code. If you trust the file, "
        "pass allow_pickle=True.",
    ),
    Symptom(
        ValueError,
        r"inhomogeneous shape",
        "NumPy 1.23 and earlier made an array of objects from rows of unequal lengths. Make it yourself, with "
        "np.array(rows, dtype=object); to shuffle or pick such rows, draw their indices.",
    ),
    Symptom(
        ValueError,
        r"Unable to avoid copy",
        "Before NumPy 2, copy=False copied where it had to. Write np.asarray(x).",
    ),
    Symptom(
        TypeError,
        r"only 0-dimensional arrays can be converted",
        "Before NumPy 2.4, an array of one element could stand for a number. If this one has one, pass a.item().",
    ),
    Symptom(
        ValueError,
        r"truth value of an empty array",
        "Before NumPy 2.2, an empty array was false. Test a.size.",
    ),
    Symptom(
        IndexError,
        r"only integers, slices",
        "Before NumPy 1.23, a list that held slices could be an index: write a[tuple(index)]. If the index is a float "
        "from Python 2's `/`, write `//`.",
    ),
    Symptom(
        ValueError,
        r"invalid mode: '\w*U\w*'",
        "Python 3.11 dropped the U of a file's mode, which had no effect. Leave it out.",
    ),
    Symptom(
        TypeError,
        r"(?i)expected an int, got a boolean|'numpy\.bool_?' object cannot be interpreted as an integer",
        "Today's NumPy and protobuf take no bools for integers. Convert them, with int(x) or a.astype(np.int64).",
    ),
    Symptom(
        TypeError,
        r"takes 0 positional arguments but|positional arguments? \(and \d+ keyword-only",
        "Libraries such as librosa, scikit-learn and pandas now take most arguments only by keyword. If this function "
        "is a library's, name its arguments.",
    ),
    Symptom(
        TypeError,
        r"Descriptors cannot (not )?be created directly",
        "A *_pb2.py file was written by a protoc older than 3.19. Compile its .proto file again, with "
        "`python -m grpc_tools.protoc --python_out=. FILE.proto`.",
    ),
    Symptom(
        Exception,
        r"could not determine a constructor for the tag 'tag:yaml.org,2002:python/",
        "yaml.load once built any Python object, and so could run code. If you trust the file, use yaml.unsafe_load.",
    ),
    Symptom(SyntaxError, r"Missing parentheses in call to|multiple exception types must be|leading zeros in", PYTHON_2),
    Symptom(NameError, rf"name '({PYTHON_2_BUILTINS})' is not defined", PYTHON_2),
    Symptom(ImportError, rf"No module named '({PYTHON_2_MODULES})'", PYTHON_2),
    Symptom(AttributeError, r"[dD]ict' object has no attribute '(iteritems|iterkeys|itervalues|has_key)'", PYTHON_2),
)


def removed(name: str) -> str | None:
    """The key of GONE that is this dotted name, or its module."""
    return next((each for each in GONE if f"{name}.".startswith(f"{each}.")), None)


def about_error(error: BaseException) -> str | None:
    """The program's line, the likely cause and the remedy, if the error is one that old programs meet."""
    matches = (each for each in SYMPTOMS if isinstance(error, each.kind) and re.search(each.pattern, str(error)))
    advice = next((each.advice for each in matches), None)
    if gone := removed(_missing_name(error)):
        advice = f"{gone} has been removed, and has no exact equivalent. Use {GONE[gone]}."
    return advice and f"gpugraph: {_place(error)}{advice}"


def _missing_name(error: BaseException) -> str:
    if isinstance(error, ImportError):
        imported = re.match(r"cannot import name '(\w+)'", str(error))
        return f"{error.name}.{imported[1]}" if imported else error.name or ""
    if isinstance(error, AttributeError):
        kind = type(error.obj)
        is_module = isinstance(error.obj, ModuleType)
        owner = vars(error.obj)["__name__"] if is_module else f"{kind.__module__.partition('.')[0]}.{kind.__name__}"
        return f"{owner}.{error.name}"
    return ""


def _place(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return f"{error.filename}:{error.lineno}: "
    frames = [(frame, line) for frame, line in traceback.walk_tb(error.__traceback__) if is_program(frame)]
    return f"{frames[-1][0].f_code.co_filename}:{frames[-1][1]}: " if frames else ""
