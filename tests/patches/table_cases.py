"""A use of each entry in the table of patches. This program prints their results as JSON.

It runs under gpugraph, and in the surroundings that recorded tests/golden/old_libraries.json: Python 3.7 with
numpy 1.18.5, scipy 1.2.3, pillow 6.2.2, pyyaml 5.4.1, h5py 2.10.0, pandas 0.25.3, networkx 2.4, matplotlib 3.1.3 and
scikit-learn 0.19.2; and for what is now keyword-only, librosa 0.7.2, pandas 1.0.5 and scikit-learn 0.22.2.
Its arguments are the packages to try, by default all.
"""

import importlib
import io
import json
import math
import os
import sys
import tempfile
import warnings
import zlib

import numpy as np

A = np.array([[4.0, 1.0, 0.0], [2.0, 3.0, 9.0]])
V = np.array([3.0, 1.0, 2.0])
ONE = np.array([[2.5]])
PICTURE = np.random.RandomState(0).randn(9, 7, 3).astype(np.float32)
BYTES = np.random.RandomState(1).randint(0, 256, (9, 7, 4)).astype(np.uint8)
GREY = PICTURE[..., 0].astype(float)
SOUND = np.sin(np.arange(4096) / 3) * (np.arange(4096) > 2000)
TRUE, GUESSED = [0, 1, 1, 2, 2, 2], [0, 1, 2, 2, 2, 1]

# For each module, some names and an expression. In it `f` is what the name gives, and `m` is the module.
CASES = {
    "collections": {
        "AsyncGenerator AsyncIterable AsyncIterator Awaitable Callable Collection Container Coroutine Generator "
        "Hashable ItemsView Iterable Iterator KeysView Mapping MappingView MutableMapping MutableSequence MutableSet "
        "Reversible Sequence Set Sized ValuesView": "f.__name__, isinstance(set(), f), isinstance([], f)",
    },
    "inspect": {"getargspec": "f(lambda a, b=1, *c, **d: 0)._asdict()", "ArgSpec": "f._fields"},
    "time": {"clock": "abs(f() - m.process_time()) < 60"},
    "fractions": {"gcd": "f(12, 18), f(12, -18), f(-4, 0), f(np.int64(6), 4), f(1.5, 2.0)"},
    "base64": {"encodestring": "f(b'ab')", "decodestring": "f(b'YWI=')"},
    "configparser": {
        "SafeConfigParser": "f({'a': '1', 'b': '%(a)s'}).get('DEFAULT', 'b')",
        "RawConfigParser.readfp": "[(f(p, io.StringIO('[s]')), p.sections()) for p in [m.ConfigParser()]]",
    },
    "threading": {"Thread.isAlive": "m.Thread().isAlive(), m.current_thread().isAlive()"},
    "array": {
        "array.tostring": "m.array('B', [1, 2]).tostring()",
        "array.fromstring": "[(a.fromstring(b'a'), list(a)) for a in [m.array('B')]]",
    },
    "xml.etree.ElementTree": {
        "Element.getchildren Element.getiterator": "[e.tag for e in f(m.fromstring('<a><b><c/></b></a>'))]",
        "ElementTree.getiterator": "[e.tag for e in m.parse(io.StringIO('<a><b/></a>')).getiterator('b')]",
    },
    "html.parser": {"HTMLParser.unescape": "m.HTMLParser().unescape('&lt;')"},
    "unittest": {
        "TestCase.assertEquals TestCase.assertNotEquals TestCase.assertAlmostEquals TestCase.assert_": (
            "[fails(f, m.TestCase(), *pair) for pair in [(0, 0), (1, 1 + 1e-9), (1, 2)]]"
        ),
        "TestCase.assertRaisesRegexp": "[fails(f, m.TestCase(), ValueError, text, int, 'q') for text in 'qz']",
        "TestCase.assertRegexpMatches": "[fails(f, m.TestCase(), 'ab', text) for text in 'bz']",
    },
    "json": {"loads": "f('[1]', encoding='utf-8'), m.load(io.StringIO('2'), encoding='utf-8')"},
    "random": {
        "sample": "m.seed(1), f({1, 2, 3, 4}, 2), f({5: 0, 6: 0}.keys(), k=1)",
        "seed": "f(np.int64(7)), m.random(), f(np.int32(-7)), m.random()",
        "randint randrange": "m.seed(1), f(0, 100.0), fails(f, 0, 1.5)",
    },
    "imp": {
        "": "m.__name__",
        "load_source": "f('loaded', written('x = 3')).x, sys.modules['loaded'].x",
        "reload": "f(importlib.import_module('colorsys')).__name__",
        "new_module": "f('a').__name__",
    },
    "distutils": {"": "m.__name__"},
    "distutils.dir_util": {
        "": "m.__name__",
        "copy_tree": "[open(path).read() for path in f(os.path.dirname(written('a')), tempfile.mkdtemp())]",
    },
    "distutils.spawn": {"": "m.__name__", "find_executable": "f('file', os.path.dirname(written('')))[-5:], f('?')"},
    "distutils.util": {"": "m.__name__", "strtobool": "f('Yes'), f('off'), fails(f, 'maybe')"},
    "distutils.version": {
        "": "m.__name__",
        "LooseVersion StrictVersion": (
            "f('1.15.5') > f('1.4'), f('1.4.0') == '1.4', f('1.4b1') >= f('1.4'), f('1.4b1').version, "
            "fails(f, '1.4-rc')"
        ),
    },
    "numpy": {
        "float int complex object str unicode bool8 int0 uint0 object0 float_ complex_ cfloat singlecomplex longfloat "
        "string_ unicode_": "np.dtype(f).char, f.__module__",
        "Inf Infinity infty PINF NaN NAN NINF NZERO PZERO": "repr(f)",
        "alltrue sometrue product cumproduct round_ row_stack trapz alen asfarray msort": "f(A / 4)",
        "AxisError ComplexWarning RankWarning VisibleDeprecationWarning": "f.__name__",
        "math warnings": "f.__name__",
        "rank": "f(A) if NEW else A.ndim",  # it went in NumPy 1.18
        "mat": "f(A) * f(A).T",
        "asscalar": "f(ONE)",
        "cast": "f['float32']([1, 2]), f[np.int32](2.5)",
        "in1d": "f(A, V)",
        "issubclass_ issubsctype": "f(np.float32, np.floating), f(A, np.floating), f(int, np.floating)",
        "sctypes": "{kind: [np.dtype(each).itemsize for each in f[kind]] for kind in f}",
        "__all__": "star_import('numpy')['mat'](V).shape, repr(star_import('numpy')['NaN'])",
        "reshape": "f(A, newshape=[3, 2]), f(a=A, newshape=6, order='F')",
        "fromstring": "f(b'ab', np.uint8), f('1 2', sep=' ')",
        "percentile quantile": "f(V, 0.3, interpolation='higher')",
        "stack hstack vstack": "f(row for row in A), f({0: V}.values())",
        "ndarray.tostring": "np.uint8([1, 2]).tostring()",
        "generic.tostring": "np.uint8(1).tostring()",
        "ndarray.ptp": "A.ptp(), A.ptp(axis=0)",
        "ndarray.itemset": "[(a.itemset(4, 7), a.itemset((0, 1), 8), a.itemset(1, 2, 5), a) for a in [A.copy()]]",
        "ndarray.newbyteorder": "np.uint16([1]).newbyteorder().tolist()",
        "array": "f([[1], [2, 3]]).tolist(), f([1], copy=False), f(V, np.int32, copy=False)",
        "asarray": "f([[1], [2, 3]]).tolist()",
        "save": "[each.tolist() for each in reloaded(f, [V, A])]",
        "savez savez_compressed": "[each.tolist() for each in reloaded(f, [V, A])['arr_0']]",
        "ndarray.__float__": "float(ONE), '%.2f' % ONE, math.exp(ONE), assigned(V, ONE[0]), fails(float, V)",
        "ndarray.__int__": "int(ONE), '%d' % ONE, int(np.asmatrix(ONE)), assigned(V.astype(int), ONE[0])",
        "ndarray.__complex__": "repr(complex(ONE))",
    },
    "numpy.core.umath_tests": {"": "m.__name__", "inner1d": "f(A, V)"},
    "numpy.lib": {"pad": "f(V, 1, 'constant')"},
    "scipy": {
        "absolute all any argmax argmin argsort around array asarray ceil cos cumsum diag exp floor isnan mean median "
        "prod shape sin sort std sum tanh transpose unique var": "f(A - 1.5)",
        "log log2 log10 sqrt": "f(V), f(-V).imag",
        "arange eye ones zeros float32 float64 int32 int64 uint8": "f(3)",
        "concatenate hstack vstack": "f([V, V])",
        "clip linspace where": "f(1, 2, 3)",
        "dot maximum minimum": "f(A, V)",
        "reshape tile": "f(A, (3, 2))",
        "empty rand randn": "f(2).shape",
        "inf nan newaxis pi": "repr(f)",
        "random": "f.RandomState(0).rand()",
        "misc": "(f if NEW else importlib.import_module('scipy.misc')).bytescale(V)",
    },
    "scipy.misc": {
        "": "m.__name__",
        "bytescale": "f(PICTURE), f(GREY, -1, 1, 200, 10), f(BYTES), f(BYTES.astype(int)), f(np.ones(2))",
        "toimage": (
            "[f(a) for a in (GREY, PICTURE, BYTES, PICTURE.T, np.ones((3, 5, 3)))], f(PICTURE, cmin=0, cmax=1), "
            "[f(GREY * 200, mode=mode) for mode in 'FILP'], f(BYTES, mode='CMYK'), "
            "fails(f, V), fails(f, GREY[..., None])"
        ),
        "fromimage": "f(m.toimage(GREY, mode='P')), f(m.toimage(PICTURE), True), f(m.toimage(BYTES), mode='RGB')",
        "imsave imread": "[m.imread(saved(a), **options) for a in (GREY, PICTURE, BYTES) for options in READING]",
        "imresize": (
            "[f(a, size, how) for a in (GREY, PICTURE, BYTES) for size in ((4, 12), [20, 3, 3], 50, 1.5) "
            "for how in ('bilinear', 'bicubic', 'lanczos')], f(PICTURE, (4, 12), 'nearest'), f(GREY, (4, 4), mode='F')"
        ),
        "imrotate": "f(PICTURE, 30), f(GREY, 90, 'nearest')",
        "imfilter": "f(PICTURE, 'find_edges'), fails(f, GREY, 'none')",
        "comb": "f(5, 2)",
        "factorial factorial2": "float(f(5))",
        "logsumexp": "f(A, axis=1)",
    },
    "scipy.ndimage": {"imread": "f(saved(GREY), mode='RGB')"},
    "scipy.ndimage.filters": {"": "m.maximum_filter(A, 2)"},
    "scipy.ndimage.interpolation": {"": "m.shift(A, 1, order=0)"},
    "scipy.ndimage.measurements": {"": "m.label(A > 2)"},
    "scipy.ndimage.morphology": {"": "m.binary_dilation(A > 5)"},
    "scipy.integrate": {"trapz cumtrapz": "f(V)"},
    "scipy.signal": {
        "bartlett blackman blackmanharris boxcar hamming hann hanning triang tukey": "f(6)",
        "gaussian kaiser": "f(6, 2)",
    },
    "scipy.sparse": {"spmatrix.A": "m.csr_matrix(A).A", "spmatrix.H": "m.csr_matrix(A * 1j).H.toarray().imag"},
    "scipy.sparse.linalg.eigen": {"": "m.eigsh(np.diag(V), 1)[0]"},
    "scipy.sparse.linalg.eigen.arpack": {"": "m.eigsh(np.diag(V), 1)[0]"},
    "scipy.sparse.linalg.eigen.arpack.arpack": {"": "m.ArpackNoConvergence.__name__"},
    "PIL": {"PILLOW_VERSION": "f == m.__version__"},
    "PIL.Image": {"ANTIALIAS CUBIC LINEAR": "m.fromarray(BYTES[..., :3]).resize((3, 4), f)"},
    "PIL.ImageFont": {
        "ImageFont.getsize": "bitmap_font().getsize('gpu')",
        "FreeTypeFont.getsize": "[f(SimpleFont(box), 'a') for box in [(1, 3, 20, 11), (-2, 3, 20, 11)]] if NEW else "
        "[(20, 11), (22, 11)]",
    },
    "PIL.ImageDraw": {
        "ImageDraw.textsize": "[m.Draw(m.Image.new('L', (1, 1))).textsize(s, bitmap_font()) for s in ('a', 'a\\nbc')]"
    },
    "yaml": {
        "load": "f('a: !!python/tuple [1]'), fails(f, '!!python/object/apply:len [[]]')",
        "load_all": "list(f('1\\n---\\n2'))",
    },
    "h5py": {
        "Dataset.value": "hdf5(m)['d'].value",
        "AttributeManager.__getitem__": (
            "hdf5(m).attrs['one'].decode('utf8'), hdf5(m).attrs.get('one').decode(), "
            "[each.decode('utf8') for each in hdf5(m).attrs['many']]"
        ),
        "AttributeManager.__setitem__": "hdf5(m).attrs['many'], bool(hdf5(m).attrs['none'])",
    },
    "pandas": {
        "DataFrame.as_matrix": "m.DataFrame(A).as_matrix(), m.DataFrame(A).as_matrix([2])",
        "Series.as_matrix": "m.Series(V).as_matrix()",
        "DataFrame.iteritems": "[(key, column.values) for key, column in m.DataFrame(A).iteritems()]",
        "Series.iteritems": "list(m.Series(V).iteritems())",
        "concat": "f([m.DataFrame(A), m.DataFrame(V)], 1, 'inner').values",
        "read_csv": "f(io.StringIO('1;2'), ';', names=['a', 'b']).b.values",
        "DataFrame.drop": "m.DataFrame(A).drop(1, 1).values",
    },
    "matplotlib.cm": {"get_cmap": "f('gray', 3)(1)"},
    "networkx": {
        "from_numpy_matrix": "list(f(np.eye(2)).edges)",
        "from_scipy_sparse_matrix": "np.int64(list(f(m.adjacency_matrix(m.path_graph(3))).edges))",
        "to_numpy_matrix": "f(m.path_graph(3)) ** 2",
        "to_scipy_sparse_matrix": "(f(m.path_graph(3)) * f(m.path_graph(3), format='coo')).toarray().tolist()",
    },
    "sklearn.externals.joblib": {"": "m.load(m.dump([1], written(''))[0])"},
    "sklearn.externals.six": {"": "list(m.iteritems({1: 2}))"},
    "sklearn.cross_validation": {"": "m.__name__", "train_test_split": "f(np.arange(8), random_state=0)"},
    "sklearn.metrics": {
        "accuracy_score": "float(f(TRUE, GUESSED, False))",
        "classification_report": "f(TRUE, GUESSED, [2], ['two']).split()[4:9]",
        "confusion_matrix": "f(TRUE, GUESSED, [2, 1])",
        "f1_score precision_score recall_score": "float(f(TRUE, GUESSED, [1, 2], 1, 'macro'))",
        "precision_recall_fscore_support": "near(f(TRUE, GUESSED, 2, [1, 2], 1, 'macro')[:3])",
        "precision_recall_curve roc_curve": "f([1, 2, 1], V, 1, V)[1][-2:]",
        "roc_auc_score": "float(f([1, 0, 0, 1], [4, 3, 1, 2], 'macro', [1, 2, 3, 4]))",
    },
    "sklearn.model_selection": {
        "KFold.__init__": "next(m.KFold(2, True, 0).split(TRUE))",
        "StratifiedKFold.__init__": "repr(m.StratifiedKFold(2, True, 3))",
    },
    "sklearn.preprocessing": {
        "label_binarize": "f([2, 0], [0, 1, 2], -1, 3)",
        "normalize": "f(A, 'l1', 0)",
        "scale": "f(A, 1, True, False)",
    },
    "sklearn.utils.class_weight": {"compute_class_weight": "f('balanced', np.arange(3), TRUE)"},
    "librosa": {"output": "f.__name__"},
    "librosa.output": {"": "m.__name__", "write_wav": "[wav(f, *each) for each in [(V, 8), (A, 9, True), (A.T, 9)]]"},
    "librosa.core.audio": {
        "load": "near(f(sound_file(), None, True, 0.5, 0.001)[0])",
        "resample": "near(f(SOUND, 8000, 4000, 'fft')[1500:1503])",
        "get_duration": "f(SOUND, 1024)",
    },
    "librosa.core.constantq": {"cqt": "f(SOUND, 8000, 256, 500, 6, 6).shape"},
    "librosa.core.spectrum": {
        "stft": "near(abs(f(SOUND, 16, 8, 12, 'hamming', False)[:4, -1]))",
        "istft": "near(f(A.T + 1j, 2, 4, 'hamming', False))",
        "griffinlim": "f(np.ones((9, 12)), 1, 4, 16).shape",
        "magphase": "near(f(V + 1j, 2)[0])",
        "amplitude_to_db power_to_db": "near(f(A, 2.0, 0.1, 15.0))",
        "db_to_amplitude db_to_power": "near(f(V, 2.0))",
    },
    "librosa.effects": {
        "split": "f(SOUND, 20, np.max, 64, 32)",
        "trim": "f(SOUND, 20, np.max, 64, 32)[1]",
        "pitch_shift": "abs(np.fft.rfft(f(SOUND, 8000, 6, 6, res_type='fft'))).argmax() // 20",
        "time_stretch": "f(SOUND, 2.0).shape",
    },
    "librosa.feature": {"rmse": "near((f if NEW else m.rms)(SOUND, None, 2048, 1024, False))"},  # it went in 0.7
    "librosa.feature.spectral": {
        "chroma_stft": "f(SOUND, 8000, None, 1, 512, 256, tuning=0)[:, 12].argmax()",
        "melspectrogram": "near(f(SOUND, 8000, None, 64, 32, n_mels=3)[:, 100])",
        "spectral_centroid": "near(f(SOUND, 8000, None, 64, 32)[:, 100])",
        "mfcc": "near(f(None, 8000, A.T, 2))",
        "rms zero_crossing_rate": "near(f(SOUND, *[None] * (f is m.rms), 2048, 1024, False))",
    },
    "librosa.feature.utils": {"delta": "near(f(A, 3, 1, 1))"},
    "librosa.filters": {"mel": "near(f(8, 8, 2, 1, 3, True))"},
    "librosa.util.files": {"find_files": "len(f(os.path.dirname(sound_file()), 'wav', False))"},
    "librosa.util.utils": {"frame": "f(V, 2, 1)", "fix_length pad_center": "f(V, 5, 0)", "normalize": "f(A, 1, 1)"},
    "pkg_resources": {"working_set": "m.get_distribution('tensorflow-gpu').version if NEW else '1.15.5'"},
}
NEW = sys.version_info >= (3, 8)
READING = [{}, {"flatten": True}, {"mode": "RGB"}]


class SimpleFont:
    def __init__(self, box):
        self.getbbox = lambda text: box


def fails(function, *args):
    try:
        function(*args)
    except Exception:
        return True
    return False


def written(text):
    path = os.path.join(tempfile.mkdtemp(), "file")
    with open(path, "w") as file:
        file.write(text)
    return path


def saved(array):
    path = written("") + ".png"
    importlib.import_module("scipy.misc").imsave(path, array)
    return path


def near(values):
    """To four digits, since releases differ in their precision."""
    return [float("{:.4g}".format(each)) for each in np.ravel(values).round(6)]


def sound_file():
    path = written("") + ".wav"
    importlib.import_module("scipy.io.wavfile").write(path, 4096, SOUND.astype(np.float32))
    return path


def wav(write, samples, *arguments):
    path = written("")
    write(path, np.asfortranarray(samples), *arguments)
    return importlib.import_module("scipy.io.wavfile").read(path)


def assigned(array, value):
    array = array.copy()
    array[1] = value
    return array


def star_import(module):
    names = {}
    exec("from " + module + " import *", names)
    return names


def bitmap_font():
    fonts = importlib.import_module("PIL.ImageFont")
    return getattr(fonts, "load_default_imagefont", fonts.load_default)()


def hdf5(h5py):
    file = h5py.File(io.BytesIO(), "w")
    file["d"] = V
    file.attrs.update(one="模型".encode(), many=[b"a", b"bc"], none=[])
    return file


def reloaded(save, value):
    file = io.BytesIO()
    save(file, value)
    file.seek(0)
    return np.load(file, allow_pickle=True)


def plain(value):
    if type(value).__name__ == "Image":
        return [value.mode, plain(np.asarray(value))]
    if isinstance(value, (np.ndarray, np.generic)):
        if value.size > 9:
            return "{} {} {:08x}".format(value.dtype, value.shape, zlib.crc32(np.ascontiguousarray(value).tobytes()))
        return [str(value.dtype), plain(value.tolist())]
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(each) for each in value]
    if isinstance(value, float):
        return round(value, 9) + 0.0 if math.isfinite(value) else repr(value)
    return repr(value) if isinstance(value, bytes) else value


def result(path, name, expression):
    try:
        module = found = importlib.import_module(path)
        for part in filter(None, name.split(".")):
            found = getattr(found, part, None)
        return plain(eval(expression, dict(globals(), m=module, f=found)))
    except Exception as error:
        return "raised {!r}".format(error)


class WithoutRemovedModules:
    """Makes a finder act as it does since Python 3.12."""

    def __init__(self, finder):
        self.finder = finder

    def __getattr__(self, name):
        return getattr(self.finder, name)

    def find_spec(self, name, *args):
        return None if name.split(".")[0] in ("imp", "distutils") else self.finder.find_spec(name, *args)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if NEW:
        is_ours = lambda finder: finder.__module__.startswith("gpugraph")  # noqa: E731
        sys.meta_path[:] = [each if is_ours(each) else WithoutRemovedModules(each) for each in sys.meta_path]
    with tempfile.TemporaryDirectory() as tempfile.tempdir:
        lines = [
            "{}: {}".format(json.dumps(path + ":" + name), json.dumps(result(path, name, expression)))
            for path, cases in CASES.items()
            if not sys.argv[1:] or path.split(".")[0] in sys.argv[1:]
            for names, expression in cases.items()
            for name in names.split(" ")
        ]
    print("{\n" + ",\n".join(lines) + "\n}")
