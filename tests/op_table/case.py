"""The rows of the op table. This file and the rows also run under Python 3.7, with TensorFlow 1.15.5.

Each module of rows/ has a list `CASES`:

    Case("Log", lambda tf, x: tf.log(x), [positive(2, 3)])
    Case("Gather", lambda tf, x, i: tf.gather(x, i), [normal(4, 2), ints(3, high=4)], dtypes=NUMBERS)
    Case("Gather past the end", lambda tf, x: tf.gather(x, 9), [normal(4)], error="InvalidArgumentError")
    Case("TanhGrad", lambda tf, y, dy: raw(tf, "TanhGrad", y, dy), [normal(3), normal(3)])

and may name the op types that other tests run: `COVERED_ELSEWHERE = {"tests/ops/test_x.py": "OpA OpB"}`.
It may also add to the tables of interpreted.py and special/exclusions.py, as `INTERPRETED` and `EXCLUSIONS`.
After a change, record TensorFlow's results with `python tests/op_table/record.py FAMILY`.
"""

import importlib
import inspect
import pkgutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Mapping, Optional, Sequence  # noqa: UP035

import numpy as np

FLOAT32 = ("float32",)
FLOATS = ("float32", "float64")
INTS = ("int32", "int64")
NUMBERS = (*FLOATS, "int32")
COMPLEX = ("complex64",)

# What a row may be excused from, in `limits={check: reason}`.
CHECKS = {
    "tf": "everything that needs TensorFlow's record, where it cannot run the row or is wrong",
    "nodes": "the names and types of the forward nodes",
    "unknown_nodes": "those nodes, with unknown dimensions only",
    "shapes": "the static shapes",
    "graph": "the wiring and static shapes of all the nodes, those of the gradient too",
    "unknown": "building with unknown dimensions",
    "gradient": "all gradients",
    "tf_gradient": "gradients against TensorFlow's",
    "tf_second": "second derivatives against TensorFlow's",
    "second": "second derivatives",
    "numeric": "numeric differences, at a kink or where the gradient is not the derivative",
    "compiled": "the JIT",
    "export": "the round trip through a GraphDef",
    "gpu": "running on a GPU",
}

# The limits of a function that is built from other ops than in TensorFlow, all of which have rows of their own.
COMPOSED = {"nodes": "other ops", "shapes": "those ops know other dimensions", "compiled": "those ops' rows check it"}


@dataclass(frozen=True)
class Input:
    """A fed value: `draw(random_state)` makes it. Without a dtype of its own it takes each of the row's."""

    draw: Callable
    dtype: Optional[str] = None  # noqa: UP045
    differentiable: bool = True


@dataclass(frozen=True, eq=False)
class Case:
    """One row. `build(tf, *placeholders)` gives tensors, variables, sparse tensors or operations, nested at will.

    Variables are initialised first. In each of the `runs`, the operations run in turn, and then the rest is fetched.
    Gradients are taken of all floating results with respect to all floating inputs. Random ops need a seed.
    """

    name: str
    build: Callable
    inputs: Sequence[Input] = ()
    dtypes: Sequence[str] = FLOATS
    runs: int = 1
    error: Optional[str] = None  # the class raised, when built or run with known shapes  # noqa: UP045
    tolerance: Optional[float] = None  # relative and absolute, in place of the dtype's; 0 is exact  # noqa: UP045
    reference: Any = None  # what TensorFlow runs in place of `build`, where it has no CPU kernel
    limits: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self):
        if not set(self.limits) <= set(CHECKS):
            raise ValueError(f"{self.name}: limits may name only {sorted(CHECKS)}")

    @property
    def variants(self):
        """The (dtype, whether dimensions are known) pairs that the row is tried with."""
        takes_dtype = any(each.dtype is None for each in self.inputs)
        dtypes = self.dtypes if takes_dtype and not self.error else self.dtypes[:1]
        unknown = [(dtypes[0], False)] if self.inputs and "unknown" not in self.limits else []
        return [(dtype, True) for dtype in dtypes] + unknown


def uniform(low, high, *shape, dtype=None):
    """Values between two bounds."""
    return Input(lambda random: random.uniform(low, high, shape).round(3), dtype)


def positive(*shape, dtype=None):
    """Values from 1 to 4."""
    return uniform(1, 4, *shape, dtype=dtype)


def normal(*shape, dtype=None):
    """Values of both signs, of a size around 2 and never 0 as floats."""
    return Input(lambda random: (2 * random.standard_normal(shape)).round(3) + 0.0005, dtype)


def distinct(*shape, dtype=None):
    """Values of both signs that differ from each other, even as integers."""
    size = int(np.prod(shape))
    return Input(lambda random: (random.permutation(size).reshape(shape) - size // 2) * 1.25 + 0.125, dtype)


def ints(*shape, low=0, high=10, dtype="int32"):
    """Whole numbers from `low` up to but not including `high`."""
    return Input(lambda random: random.randint(low, high, shape), dtype, differentiable=False)


def bools(*shape):
    """Truth values."""
    return Input(lambda random: random.randint(0, 2, shape), "bool")


def given(values, dtype=None):
    """These very values; pass `dtype="string"` for text."""
    return Input(lambda random: values, dtype)


def fixed(source):
    """The same input, with no gradient taken with respect to it."""
    return Input(source.draw, source.dtype, differentiable=False)


def raw(tf, op_type, *inputs, **attrs):
    """Add an op that has no public builder. Leave out the attrs that follow from the inputs."""
    if tf.__name__ == "gpugraph":
        from gpugraph.framework.apply import apply_op

        return apply_op(op_type, *inputs, **attrs)
    builder = getattr(tf.raw_ops, op_type)
    names = list(inspect.signature(builder).parameters)
    return builder(**{names[index]: value for index, value in enumerate(inputs)}, **attrs)


def family_names():
    """The modules in rows/."""
    return [module.name for module in pkgutil.iter_modules([str(Path(__file__).with_name("rows"))])]


def family(name):
    """A module of rows."""
    module = importlib.import_module(f"tests.op_table.rows.{name}")
    names = [case.name for case in module.CASES]
    repeated = {each for each in names if names.count(each) > 1}
    if repeated:
        raise ValueError(f"Rows of {name} share a name: {sorted(repeated)}")
    return module
