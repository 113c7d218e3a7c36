import itertools
import json
import lzma

import numpy as np
import pytest

import gpugraph as tf
from tests.ops.linalg import operator_cases
from tests.ops.linalg.operator_cases import DEFINITE, OPERATORS, Parts, results

RECORDS = json.loads(lzma.decompress(operator_cases.RECORD.read_bytes()))
linalg = tf.linalg


def run(fetches, feeds=None):
    with tf.Session() as session:
        return session.run(fetches, feeds)


def adjoint(x):
    return x.conj().swapaxes(-1, -2)


@pytest.mark.parametrize("name", OPERATORS)
def test_operators_are_tensorflows(name):
    seen, recorded = operator_cases.observe(tf, name), dict(RECORDS[name])
    np.testing.assert_allclose(seen.pop("dense"), recorded.pop("dense"), atol=1e-6)
    for key, expected in recorded.items():
        assert seen[key] == expected, key


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize(
    ("dtype", "batch", "known"),
    [("complex128", (2,), False), pytest.param("float64", (), True, marks=pytest.mark.slow)],
)
def test_methods_agree_with_the_dense_matrix(name, dtype, batch, known):
    parts = Parts(tf, dtype, batch, known)
    (x, v, square), found = run(results(parts, OPERATORS[name](parts)), parts.feeds)
    a = found.pop("dense")
    inverse = np.linalg.pinv(a)
    expected = {
        "shape": a.shape,
        "batch": a.shape[:-2],
        "diagonal": a.diagonal(0, -2, -1),
        "trace": np.trace(a, 0, -2, -1),
        "sum": a + square,
        "product": a @ x,
        "adjoints' product": adjoint(square @ a),
        "matvec": (a @ v[..., None])[..., 0],
        "determinant": np.linalg.det(a),
        "logarithm": np.linalg.slogdet(a)[1],
        "solution": inverse @ x,
        "adjoints' solution": adjoint(square @ inverse),
        "solvevec": (inverse @ v[..., None])[..., 0],
        "adjoint solvevec": (adjoint(inverse) @ v[..., None])[..., 0],
    }
    for key, value in found.items():
        assert value.shape == np.shape(expected[key]), key
        np.testing.assert_allclose(value, expected[key], 1e-8, 1e-8, err_msg=key)


def test_algebra_agrees_with_the_dense_matrices():
    parts = Parts(tf, "complex128", (2,))
    names = ["diag", "triangular", "identity", "scaled identity", "circulant", "kronecker"]
    operators = [OPERATORS[name](parts) for name in names]
    dense = [each.to_dense() for each in operators]
    pairs = [(each.inverse().to_dense(), linalg.inv(a)) for each, a in zip(operators, dense, strict=True)]
    pairs += [(each.H.to_dense(), linalg.adjoint(a)) for each, a in zip(operators, dense, strict=True)]
    for (left, a), (right, b) in itertools.product(zip(operators[:-1], dense, strict=False), repeat=2):
        pairs += [(left.matmul(right).to_dense(), a @ b), (left.solve(right).to_dense(), linalg.solve(a, b))]
    blocks = [linalg.LinearOperatorFullMatrix(parts.definite(2), **DEFINITE), OPERATORS["definite diag"](parts)]
    for each in (*blocks, linalg.LinearOperatorBlockDiag(blocks), linalg.LinearOperatorKronecker(blocks)):
        pairs.append((each.cholesky().to_dense(), linalg.cholesky(each.to_dense())))
    for ours, expected in run(pairs, parts.feeds):
        np.testing.assert_allclose(ours, expected, 1e-8, 1e-8)


def test_the_functions_on_matrices_take_operators():
    parts = Parts(tf, "complex128")
    operator, x = OPERATORS["definite full"](parts), parts.any(4, 4)

    def outcomes(a):
        numbers = [function(a) for function in (linalg.det, linalg.logdet, linalg.trace, linalg.diag_part)]
        products = [tf.matmul(a, x, adjoint_b=True), tf.matmul(x, a, adjoint_a=True), linalg.solve(a, x)]
        matrices = [linalg.inv(a, adjoint=True), linalg.cholesky(a), linalg.adjoint(a)]
        return numbers + products + [each.to_dense() if a is operator else each for each in matrices]

    for ours, expected in zip(*run([outcomes(operator), outcomes(operator.to_dense())], parts.feeds), strict=True):
        np.testing.assert_allclose(ours, expected, 1e-8, 1e-8)


def test_products_keep_their_structure():
    diagonal, triangle = (OPERATORS[name](Parts(tf)) for name in ("diag", "triangular"))
    assert isinstance(diagonal.solve(diagonal), linalg.LinearOperatorDiag)
    assert isinstance(triangle.matmul(diagonal), linalg.LinearOperatorLowerTriangular)
    assert triangle.matmul(linalg.LinearOperatorIdentity(4, dtype=tf.float64)) is triangle


def test_kronecker_factors_need_not_be_square():
    a, b = np.arange(6.0).reshape(2, 3), np.arange(8.0).reshape(4, 2)
    product = linalg.LinearOperatorKronecker([linalg.LinearOperatorFullMatrix(each) for each in (a, b)])
    dense, transposed = run([product.to_dense(), product.matmul(np.eye(8), adjoint=True)])
    np.testing.assert_array_equal(dense, np.kron(a, b))
    np.testing.assert_array_equal(transposed, dense.T)


@pytest.mark.parametrize("kind", [linalg.LinearOperatorDiag, lambda x: linalg.LinearOperatorFullMatrix(linalg.diag(x))])
@pytest.mark.parametrize(("check", "bad"), [("non_singular", 0), ("positive_definite", -1), ("self_adjoint", 1j)])
def test_assertions_check_the_hints(kind, check, bad):
    values = tf.placeholder(tf.complex64, [2])
    assertion = getattr(kind(values), f"assert_{check}")()
    run(assertion, {values: [1, 2]})
    with pytest.raises(tf.errors.InvalidArgumentError):
        run(assertion, {values: [1, bad]})


def test_sizes_can_be_checked_in_the_run():
    rows = tf.placeholder(tf.int32)
    product = linalg.LinearOperatorIdentity(rows, assert_proper_shapes=True).matmul(tf.ones([2, 1]))
    assert run(product, {rows: 2}).tolist() == [[1], [1]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="not compatible"):
        run(product, {rows: 3})


def test_false_hints_and_wrong_operands_are_refused():
    with pytest.raises(ValueError, match="is_self_adjoint cannot be False"):
        linalg.LinearOperatorDiag([1.0], is_self_adjoint=False)
    wide = linalg.LinearOperatorFullMatrix([[1.0, 2.0]])
    with pytest.raises(NotImplementedError, match="not square"):
        wide.solve([[1.0]])
    with pytest.raises(TypeError, match="float32"):
        wide.matvec([1, 2])


def test_an_operator_is_a_module_that_finds_its_variables():
    scales, fixed = tf.Variable([1.0, 2.0]), tf.Variable([[1.0], [2.0]], trainable=False)
    base = linalg.LinearOperatorDiag(scales)
    operator = linalg.LinearOperatorLowRankUpdate(base, fixed)
    assert (operator.variables, operator.trainable_variables) == ((scales, fixed), (scales,))
    assert operator.submodules == (base, operator.diag_operator)


def test_a_module_builds_in_its_own_scope():
    class MyBlock(tf.Module):
        @tf.Module.with_name_scope
        def __call__(self):
            return tf.constant(1)

    first, second = MyBlock(), MyBlock()
    assert [second().name, first().name, second.name] == ["my_block_1/Const:0", "my_block/Const:0", "my_block"]
