"""Linear operators, with the hints, shapes and nodes that TensorFlow gives them. This file also runs under Python 3.7.

Record with TensorFlow 1.15.5: `python -m tests.ops.linalg.operator_cases`.
"""

import json
import lzma
from pathlib import Path

import numpy as np

RECORD = Path(__file__).resolve().parents[2] / "golden" / "linear_operators.xz"
DEFINITE = {"is_self_adjoint": True, "is_positive_definite": True}


class Parts:
    """Makes fed tensors and operators. `batch` is the shape of the batch, and `known` says if its size is static."""

    def __init__(self, tf, dtype="float64", batch=(), known=True):
        self.tf, self.dtype, self.batch, self.known = tf, dtype, batch, known
        self.feeds = {}
        self.random = np.random.RandomState(0)

    def __getattr__(self, name):
        return getattr(self.tf.linalg, "LinearOperator" + name)

    def fed(self, value, core_rank):
        shape = (
            value.shape if self.known else (None,) * (value.ndim - core_rank) + value.shape[value.ndim - core_rank :]
        )
        tensor = self.tf.placeholder(value.dtype, shape)
        self.feeds[tensor] = value
        return tensor

    def values(self, *shape):
        real, imaginary = self.random.uniform(0.5, 1.5, (2, *shape))
        return (real + 0.3j * imaginary if "complex" in self.dtype else real).astype(self.dtype)

    def any(self, *shape):
        return self.fed(self.values(*self.batch, *shape), len(shape))

    def positive(self, *shape):
        return self.fed(self.values(*self.batch, *shape).real.astype(self.dtype), len(shape))

    def definite(self, order):
        root = self.values(*self.batch, order, order)
        return self.fed(root @ root.conj().swapaxes(-1, -2) + np.eye(order, dtype=self.dtype), 2)

    def spectrum(self, *shape):
        axes = tuple(range(-len(shape), 0))
        return self.fed(np.fft.fftn(self.values(*self.batch, *shape), axes=axes), len(shape))

    def pair(self):
        return [self.FullMatrix(self.any(2, 2)), self.Diag(self.fed(self.values(2), 1))]


# All are of order 4. These add the same nodes as in TensorFlow.
SAME_NODES = {
    "diag": lambda p: p.Diag(p.any(4)),
    "definite diag": lambda p: p.Diag(p.positive(4), **DEFINITE),
    "full": lambda p: p.FullMatrix(p.any(4, 4)),
    "definite full": lambda p: p.FullMatrix(p.definite(4), **DEFINITE),
    "triangular": lambda p: p.LowerTriangular(p.any(4, 4)),
    "identity": lambda p: p.Identity(4, list(p.batch) or None, p.dtype),
    "scaled identity": lambda p: p.ScaledIdentity(4, p.any()),
    "adjoint": lambda p: p.Adjoint(p.FullMatrix(p.any(4, 4))),
    "inversion": lambda p: p.Inversion(p.FullMatrix(p.any(4, 4))),
}
# These do if their shapes are known.
SAME_STATIC_NODES = {
    "composition": lambda p: p.Composition([p.Diag(p.any(4)), p.FullMatrix(p.any(4, 4))]),
    "definite update": lambda p: p.LowRankUpdate(p.Diag(p.positive(4), **DEFINITE), p.any(4, 2)),
    "update": lambda p: p.LowRankUpdate(p.Diag(p.any(4)), p.any(4, 2), p.any(2), p.any(4, 2)),
}
OPERATORS = {
    **SAME_NODES,
    **SAME_STATIC_NODES,
    "zeros": lambda p: p.Zeros(4, batch_shape=list(p.batch) or None, dtype=p.dtype),
    "householder": lambda p: p.Householder(p.any(4)),
    "block diag": lambda p: p.BlockDiag(p.pair()),
    "kronecker": lambda p: p.Kronecker(p.pair()),
    "circulant": lambda p: p.Circulant(p.spectrum(4), p.dtype),
    "circulant 2d": lambda p: p.Circulant2D(p.spectrum(2, 2), p.dtype),
    "circulant 3d": lambda p: p.Circulant3D(p.spectrum(2, 1, 2), p.dtype),
    "toeplitz": lambda p: p.Toeplitz(p.any(4), p.any(4)),
}


def results(parts, operator):
    """The operands, and what each method gives. A singular operator is not solved."""
    x, v, square = parts.fed(parts.values(4, 3), 2), parts.fed(parts.values(5, 1, 4), 1), parts.any(4, 4)
    found = {
        "shape": operator.shape_tensor(),
        "batch": operator.batch_shape_tensor(),
        "dense": operator.to_dense(),
        "diagonal": operator.diag_part(),
        "trace": operator.trace(),
        "sum": operator.add_to_tensor(square),
        "product": operator.matmul(x),
        "adjoints' product": operator.matmul(square, adjoint=True, adjoint_arg=True),
        "matvec": operator.matvec(v),
        "determinant": operator.determinant(),
    }
    if operator.is_non_singular is not False:
        found["logarithm"] = operator.log_abs_determinant()
        found["solution"] = operator.solve(x)
        found["adjoints' solution"] = operator.solve(square, adjoint=True, adjoint_arg=True)
        found["solvevec"] = operator.solvevec(v)
        found["adjoint solvevec"] = operator.solvevec(v, adjoint=True)
    return (x, v, square), found


def described(operator):
    hints = [operator.is_non_singular, operator.is_self_adjoint, operator.is_positive_definite, operator.is_square]
    return f"{type(operator).__name__} {operator.name} {operator.shape} {hints}"


def observe(tf, name):
    seen = {}
    for known in (True, False):
        if name in SAME_NODES or (known and name in SAME_STATIC_NODES):
            with tf.Graph().as_default() as graph:
                parts = Parts(tf, batch=(2,), known=known)
                results(parts, OPERATORS[name](parts))
            seen[f"nodes, known={known}"] = [
                f"{op.name} = {op.type}({', '.join(each.name for each in op.inputs)})" for op in graph.get_operations()
            ]
    with tf.Graph().as_default():
        parts = Parts(tf, batch=(2,))
        operator = OPERATORS[name](parts)
        related = [operator, operator.H, *([] if name == "zeros" else [operator.inverse()])]
        seen["operators"] = [described(each) for each in related]
        _, found = results(parts, operator)
        seen["shapes"] = {key: str(each.shape) for key, each in found.items() if key not in ("matvec", "logarithm")}
        with tf.Session() as session:
            seen["dense"] = session.run(found["dense"], parts.feeds).round(9).tolist()
    return seen


if __name__ == "__main__":
    import tensorflow

    RECORD.write_bytes(lzma.compress(json.dumps({name: observe(tensorflow, name) for name in OPERATORS}).encode()))
