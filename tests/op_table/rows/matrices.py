"""Rows for functions of matrices, bands, tridiagonal systems, and the linear algebra ops that have no builder."""

from tests.op_table.case import COMPLEX, FLOAT32, Case, fixed, given, normal, raw
from tests.op_table.rows.elementwise import complexes
from tests.op_table.rows.linalg import SINGULAR, dominant
from tests.op_table.special.exclusions import (
    BAD_MATRIX,
    NOT_FINITE,
    NUMBERS,
    VALUE,
    WITH_EITHER,
    WITH_ZEROS,
    ZERO,
    Exclusion,
)

COVERED_ELSEWHERE = {
    "tests/ops/linalg/test_early_ops.py": """
        BatchCholesky BatchCholeskyGrad BatchMatrixBandPart BatchMatrixDeterminant BatchMatrixDiag BatchMatrixDiagPart
        BatchMatrixInverse BatchMatrixSetDiag BatchMatrixSolve BatchMatrixSolveLs BatchMatrixTriangularSolve
        BatchSelfAdjointEig BatchSelfAdjointEigV2 BatchSvd BatchFFT BatchFFT2D BatchFFT3D BatchIFFT BatchIFFT2D
        BatchIFFT3D SelfAdjointEig MatrixExponential"""
}
INTERPRETED = {
    "a library does the work": "CholeskyGrad MatrixLogarithm MatrixSquareRoot",
    "the kernel loops or branches on values": "Lu TridiagonalSolve",
}
EXCLUSIONS = [
    Exclusion(
        "A sum of -0 is -0 or +0 according to whether it starts from its first term or from +0.",
        {"matrices": "tridiagonal.*|CholeskyGrad|Einsum .*|MatrixSolveLs wide"},
        (ZERO,),
    ),
    Exclusion(
        "A matrix that is not finite has no such factors. TensorFlow gives whatever its iteration stopped at.",
        {"matrices": "svd in full|matrix_rank|pinv|logm|sqrtm"},
        NUMBERS,
        BAD_MATRIX,
    ),
    Exclusion(
        "The zeros make the matrix singular. It then has no logarithm, and no one root or set of vectors.",
        {"matrices": "svd in full|logm|sqrtm"},
        (VALUE, NOT_FINITE),
        WITH_ZEROS,
    ),
    Exclusion(
        "It is the same formula in another arrangement, which multiplies NaN and infinities by other zeros.",
        {"matrices": "CholeskyGrad|MatrixSolveLs .*|tridiagonal_solve|sqrtm"},
        (VALUE, NOT_FINITE),
        WITH_EITHER,
    ),
    Exclusion(
        "A pivot of zero gives infinities, which meet zeros in other places than in TensorFlow's arrangement.",
        {"matrices": "CholeskyGrad"},
        (VALUE, NOT_FINITE),
        WITH_ZEROS,
    ),
    Exclusion(
        "TensorFlow skips the zeros of a matrix that is said to be sparse, and so 0 times infinity.",
        {"matrices": "sparse_matmul"},
        (NOT_FINITE,),
        "mixture.*",
    ),
]
ON_A_GPU = [
    Exclusion(
        "A linear system with zeros on the right has solutions of -0 or +0, according to how it is solved.",
        {"matrices": "sqrtm"},
        (ZERO,),
        WITH_ZEROS,
        "first.*",
    )
]
OWN_GRADIENT = {"graph": "the gradient is built from fewer nodes"}
OWN_NODES = {"nodes": "the diagonals are picked by slices", "shapes": "those know more dimensions"}
# TensorFlow's shape rules for bands take an unknown size for -1, and its gradients are those of the main diagonal.
BANDS = {"unknown": "TensorFlow's static shapes are wrong", "tf_gradient": "TensorFlow's ignores k"}
DIAGONALS = given([[1, -2, 3, 9], [0.5, 4, -1, 2], [9, 3, 2, -1.5]])
WIDE, TALL = given([[2, 1, 0], [-1, 3, 1]]), given([[2, 1], [-1, 3], [0, 1]])


def einsum_op(equation, *shapes):
    def build(tf, *xs):
        return raw(tf, "Einsum", list(xs), equation=equation)

    return Case(f"Einsum {equation}", build, [fixed(normal(*shape)) for shape in shapes], FLOAT32)


def least_squares(name, matrix, rows):
    def build(tf, a, b):
        return raw(tf, "MatrixSolveLs", a, b, tf.constant(0.5, tf.float64))

    return Case(name, build, [matrix, normal(rows, 1)], ("float64",))


CASES = [
    Case(
        "expm",
        lambda tf, x: tf.linalg.expm(x),
        [given([[[0.1, 0.2], [0, -0.1]], [[1, 0.5], [-0.5, 0.2]], [[1, -9], [8, -3]]])],
        tolerance=2e-5,
        limits={"second": "a loop has none", "compiled": "the number of squarings depends on values"},
    ),
    Case("logm", lambda tf, x: tf.linalg.logm(x), [complexes(2, 2, 2)], COMPLEX),
    Case(
        "sqrtm", lambda tf, x: tf.linalg.sqrtm(x), [given([[[4, 1], [0, 4]], [[1, -2], [3, 1]]])], limits=OWN_GRADIENT
    ),
    Case("lu", lambda tf, x: list(tf.linalg.lu(x)), [fixed(normal(2, 3, 3))], FLOAT32),
    Case("singular lu", lambda tf, x: list(tf.linalg.lu(x)), [SINGULAR], error="InvalidArgumentError"),
    Case("pinv", lambda tf, x: tf.linalg.pinv(x), [fixed(given([[1, 2, 0], [2, 4, 0]]))], FLOAT32),
    Case(
        "matrix_rank",
        lambda tf, x: [tf.linalg.matrix_rank(x), tf.linalg.matrix_rank(x, 2.0)],
        [fixed(given([[[1, 2], [2, 4]], [[3, 0], [0, 1]]]))],
        FLOAT32,
    ),
    Case("normalize", lambda tf, x: tf.linalg.normalize(x, axis=1), [normal(2, 3)], FLOAT32),
    Case("sparse_matmul", lambda tf, a: tf.sparse_matmul(a, a, True, True, b_is_sparse=True), [normal(2, 2)], FLOAT32),
    Case(
        "svd in full",
        lambda tf, x: [tf.square(each) for each in tf.svd(x, True)],
        [WIDE],
        ("float64",),
        limits={"unknown": "the gradient needs static shapes"},
    ),
    least_squares("MatrixSolveLs tall", TALL, 3),
    least_squares("MatrixSolveLs wide", WIDE, 2),
    Case(
        "CholeskyGrad",
        lambda tf, x, g: raw(tf, "CholeskyGrad", x, g),
        [fixed(dominant()), fixed(normal(3, 3))],
        FLOAT32,
    ),
    Case(
        "tridiagonal_solve",
        lambda tf, d, b: [tf.linalg.tridiagonal_solve(d, b, partial_pivoting=each) for each in (True, False)],
        [DIAGONALS, normal(4, 2)],
        ("float64",),
        limits=OWN_GRADIENT,
    ),
    Case(
        "tridiagonal_matmul",
        lambda tf, d, b: tf.linalg.tridiagonal_matmul(d, b),
        [normal(2, 3, 3), normal(2, 3, 2)],
        ("float64",),
        limits=OWN_GRADIENT,
    ),
    Case(
        "tridiagonal formats",
        lambda tf, a, b: [
            tf.linalg.tridiagonal_matmul(a, b, "matrix"),
            tf.linalg.tridiagonal_solve(a, b, "matrix", transpose_rhs=True),
            tf.linalg.tridiagonal_solve([b[0, 1:], a[0], b[1, 1:]], b[2], "sequence"),
        ],
        [dominant(), normal(3, 3)],
        ("float64",),
        limits={**OWN_NODES, "unknown": "TensorFlow needs the order"},
    ),
    Case(
        "MatrixDiagV2",
        lambda tf, x: [raw(tf, "MatrixDiagV2", x, k, -1, n, 7) for k, n in ((1, -1), ([-1, 0], -1), ([1, 2], 6))],
        [normal(2, 3)],
        ("float64",),
        limits=BANDS,
    ),
    Case(
        "MatrixDiagPartV2",
        lambda tf, x: [raw(tf, "MatrixDiagPartV2", x, k, 7) for k in (-1, [-1, 1], [1, 3])],
        [normal(2, 3, 4)],
        ("float64",),
        limits=BANDS,
    ),
    Case(
        "MatrixSetDiagV2",
        lambda tf, x, band: raw(tf, "MatrixSetDiagV2", x, band, [-1, 1]),
        [normal(2, 3, 4), normal(2, 3, 3)],
        ("float64",),
        limits=BANDS,
    ),
    Case(
        "band out of bounds",
        lambda tf, x: raw(tf, "MatrixDiagPartV2", x, 3, 0),
        [normal(2, 3)],
        error="ValueError",
        limits=BANDS,
    ),
    einsum_op("...ijl,...jk->k...i", (2, 1, 2, 3, 2), (2, 3, 2)),
    einsum_op("iij->jii", (2, 2, 3)),
]
