"""Rows for matrix products, contractions, linear systems and decompositions."""

import numpy as np

from tests.op_table.case import COMPLEX, FLOAT32, NUMBERS, Case, Input, fixed, given, normal, raw
from tests.op_table.rows.elementwise import calls, complexes

FLAGS = [(False, False), (False, True), (True, False), (True, True)]
SINGULAR = given([[1, 2], [2, 4]])
NEEDS_SHAPES = {"unknown": "TensorFlow's gradient needs static shapes"}
NO_AXES = {"unknown_nodes": "TensorFlow does not know that no sizes multiply to 1"}
SYMMETRIC_ONLY = {"numeric": "the gradient holds for symmetric changes only"}


def dominant(*batch):
    """Symmetric, positive definite and well conditioned matrices of order 3."""

    def draw(random):
        x = random.uniform(-0.5, 0.5, (*batch, 3, 3)).round(2)
        return x + x.swapaxes(-1, -2) + np.diag([3, 5, 8])

    return Input(draw)


def einsum(equation, *shapes, **options):
    return Case(
        "einsum " + equation, lambda tf, *xs: tf.einsum(equation, *xs), [normal(*each) for each in shapes], **options
    )


def eigen(tf, x):
    values, vectors = tf.self_adjoint_eig(x)
    return [values, tf.square(vectors), tf.self_adjoint_eigvals(x)]


def singular_values(tf, x):
    s, u, v = tf.svd(x)
    return [s, tf.square(u), tf.square(v), tf.svd(x, compute_uv=False)]


CASES = [
    Case("matmul", lambda tf, a, b: tf.matmul(a, b), [normal(2, 3), normal(3, 1)], (*NUMBERS, "float16")),
    Case(
        "matmul transposed", lambda tf, a, b: [tf.matmul(a, b, *each) for each in FLAGS], [normal(2, 2), normal(2, 2)]
    ),
    Case("matmul operator", lambda tf, a: [a @ a, a @ [[1], [2]], [[1, 2]] @ a], [normal(2, 2)]),
    Case(
        "matmul batches",
        lambda tf, a, b: [tf.matmul(a, b, *each) for each in FLAGS],
        [normal(2, 1, 2, 2), normal(2, 2, 2)],
    ),
    Case("matmul of a batch and a matrix", lambda tf, a, b: tf.matmul(a, b), [normal(2, 1, 3), normal(3, 2)]),
    Case(
        "matmul complex",
        lambda tf, a, b: [tf.matmul(a, a, adjoint_a=True), tf.matmul(b, a, True), tf.matmul(a, b, adjoint_b=True)],
        [complexes(2, 2), complexes(1, 2, 2)],
        COMPLEX,
    ),
    Case("matmul with a hint", lambda tf, a: tf.matmul(a, a, a_is_sparse=True), [normal(2, 2)]),
    Case("matmul of nothing", lambda tf, a, b: tf.matmul(a, b), [normal(2, 0), normal(0, 2)]),
    Case("matmul mismatch", lambda tf, a: tf.matmul(a, a), [normal(2, 3)], error="ValueError"),
    Case("BatchMatMul", lambda tf, a, b: raw(tf, "BatchMatMul", a, b), [normal(2, 1, 2), normal(2, 2, 2)]),
    *calls("matvec", [normal(2, 3), normal(3)], "linalg"),
    Case(
        "tensordot",
        lambda tf, a, b: [tf.tensordot(a, b, 1), tf.tensordot(a, b, [[0, -1], [1, 0]])],
        [normal(2, 1, 3), normal(3, 2)],
        limits=NO_AXES,
    ),
    Case(
        "tensordot of a batch",
        lambda tf, a, b: tf.tensordot(a, b, [[2], [0]]),
        [normal(2, 1, 2), normal(2, 1)],
        FLOAT32,
    ),
    Case("tensordot outer", lambda tf, a: tf.tensordot(a, a, 0), [normal(2)], limits=NO_AXES),
    Case(
        "tensordot fed axes",
        lambda tf, a, axes: tf.tensordot(a, a, axes),
        [normal(2, 3), given([[1], [-1]], "int32")],
    ),
    einsum("ij,jk->ik", (2, 3), (3, 2)),
    einsum("bij,bjk->bik", (2, 1, 3), (2, 3, 2)),
    einsum("ij->j", (2, 3)),
    einsum("i,j->ij", (2,), (3,)),
    einsum("bij,jk->kbi", (2, 2, 3), (3, 2)),
    einsum("bi,ij,bj->b", (2, 3), (3, 2), (2, 2)),
    einsum("ij,ij", (2, 3), (2, 3)),
    einsum("...ij,...kj->...ik", (2, 1, 3), (2, 2, 3)),
    einsum("ii", (2, 2)),
    einsum("ibh,hnd->ibnd", (2, 1, 2), (2, 2, 1)),
    *calls("trace adjoint", [normal(2, 2, 3)], "linalg"),
    *calls("cross", [normal(2, 3), normal(2, 3)], "linalg"),
    *calls(
        "det slogdet", [normal(2, 2, 2)], "linalg", limits={"tf_second": "its gradient of an inverse ignores `adjoint`"}
    ),
    *calls("cholesky logdet", [dominant(2)], "linalg", limits=SYMMETRIC_ONLY),
    *calls("cholesky_solve", [dominant(), normal(3, 2)], "linalg"),
    Case("inverse", lambda tf, x: tf.matrix_inverse(x), [dominant(2)]),
    Case(
        "inverse of the adjoint",
        lambda tf, x: tf.matrix_inverse(x, True),
        [given([[2, 1], [-1, 3]])],
        limits={"tf_gradient": "TensorFlow's ignores `adjoint`"},
    ),
    Case(
        "solve",
        lambda tf, a, b: [tf.matrix_solve(a, b), tf.matrix_solve(a, b, True)],
        [given([[2, 1], [-1, 3]]), normal(2, 1)],
    ),
    Case(
        "triangular_solve",
        lambda tf, a, b: [tf.matrix_triangular_solve(a, b, *each) for each in FLAGS],
        [dominant(), normal(3, 1)],
    ),
    Case(
        "lstsq",
        lambda tf, a, b: tf.matrix_solve_ls(a, b),
        [given([[2, 1], [-1, 3], [0, 1]]), normal(3, 1)],
    ),
    Case(
        "lstsq wide",
        lambda tf, a, b: tf.matrix_solve_ls(a, b, 0.5),
        [given([[2, 1, 0], [-1, 3, 1]]), normal(2, 1)],
    ),
    Case(
        "lstsq of low rank",
        lambda tf, a, b: tf.matrix_solve_ls(a, b, fast=False),
        [fixed(SINGULAR), fixed(normal(2, 1))],
    ),
    Case("singular inverse", lambda tf, x: tf.matrix_inverse(x), [SINGULAR], error="InvalidArgumentError"),
    Case("singular system", lambda tf, x: tf.matrix_solve(x, x), [SINGULAR], error="InvalidArgumentError"),
    Case("not positive definite", lambda tf, x: tf.cholesky(-x), [SINGULAR], error="InvalidArgumentError"),
    Case("not square", lambda tf, x: tf.matrix_inverse(x), [normal(2, 3)], error="ValueError"),
    Case("self_adjoint_eig", eigen, [dominant()]),
    Case("qr", lambda tf, x: [tf.square(each) for each in tf.qr(x)], [normal(3, 2)], limits=NEEDS_SHAPES),
    Case("qr in full", lambda tf, x: [tf.square(each) for each in tf.qr(x, True)], [fixed(normal(3, 2))]),
    Case("svd tall", singular_values, [normal(3, 2)], limits=NEEDS_SHAPES),
    Case("svd wide", singular_values, [normal(2, 3)], limits=NEEDS_SHAPES),
]
