"""The assertions that `tf.test.TestCase` has for arrays, tensors and messages."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, SupportsFloat

import numpy as np
from absl.testing import absltest
from google.protobuf import text_format
from google.protobuf.message import Message
from numpy.typing import ArrayLike

from gpugraph.devices import DeviceSpec
from gpugraph.framework import conversion, errors, nest
from gpugraph.framework.defaults import get_default_session
from gpugraph.framework.graph import GRAPH_DEF_VERSION, Graph, graph_of
from gpugraph.framework.tensor import TensorLike
from gpugraph.framework.types import Operand
from gpugraph.session.session import Session


class ArrayAssertions(absltest.TestCase):
    """Wherever an array is taken, a tensor may stand, and is evaluated."""

    def evaluate(self, tensors: Any) -> Any:
        """Runs `tensors` in the default Session, or in the test's own if there is none."""
        return (get_default_session() or self._own_session(graph_of(nest.flatten(tensors)))).run(tensors)

    def _own_session(self, graph: Graph) -> Session:
        raise NotImplementedError

    def _array(self, value: Operand) -> np.ndarray:
        if isinstance(value, list | tuple) and any(map(conversion.is_tensor, nest.flatten(value))):
            return np.array([self._array(element) for element in value])
        return np.asarray(self.evaluate(value) if conversion.is_tensor(value) else value)

    def _as_lists(self, value: Any) -> Any:
        """A ragged tensor or its value as nested lists; anything else as it is."""
        if not hasattr(value, "row_splits"):
            return value
        return (self.evaluate(value) if conversion.is_tensor(value) else value).to_list()

    def _pairs(self, a: Any, b: Any, msg: str, path: str = "") -> Iterator[tuple[np.ndarray, np.ndarray, str]]:
        """Yields the corresponding arrays of two structures, whose shapes must agree, and words for a failure."""
        a, b = (x._asdict() if hasattr(x, "_asdict") else self._as_lists(x) for x in (a, b))
        where = f"at {path}. {msg}" if path else msg
        if isinstance(a, Mapping) or isinstance(b, Mapping):
            if not (isinstance(a, Mapping) and isinstance(b, Mapping)):
                raise ValueError(f"Only one of the two values is a dict {where}")
            self.assertCountEqual(a, b, f"The keys differ {where}")
            keys = list(a)
        elif all(isinstance(x, list | tuple) for x in (a, b)) and not all(map(np.isscalar, a)):
            self.assertEqual(len(a), len(b), f"The lengths differ {where}")
            keys = list(range(len(a)))
        else:
            a = self._array(a)
            b = self._array(b)
            self.assertEqual(a.shape, b.shape, f"Shape mismatch {where}")
            yield a, b, where
            return
        for key in keys:
            yield from self._pairs(a[key], b[key], msg, f"{path}[{key!r}]")

    def assertAllEqual(self, a: Any, b: Any, msg: str | None = None) -> None:
        """The shapes and all values are equal. NaN equals NaN, and text equals its bytes."""
        for x, y, where in self._pairs(a, b, msg or ""):
            np.testing.assert_array_equal(_text_as_bytes(x), _text_as_bytes(y), err_msg=where)

    def assertAllClose(
        self, a: Any, b: Any, rtol: ArrayLike = 1e-6, atol: ArrayLike = 1e-6, msg: str | None = None
    ) -> None:
        """The shapes are equal and |a - b| <= atol + rtol * |b|, throughout two structures. Tolerances broadcast."""
        for x, y, where in self._pairs(a, b, msg or ""):
            x, y = _as_numbers(x), _as_numbers(y)
            far = ~np.isclose(x, y, np.asarray(rtol), np.asarray(atol), equal_nan=True)
            if far.any():
                x, y = np.broadcast_to(x, far.shape), np.broadcast_to(y, far.shape)
                self.fail(
                    f"{far.sum()} of {far.size} elements, first at {np.argwhere(far)[0].tolist()}, "
                    f"differ by more than rtol={rtol!s}, atol={atol!s}. {where}\n a: {x[far]}\n b: {y[far]}"
                )

    def assertAllCloseAccordingToType(
        self,
        a: Operand,
        b: Operand,
        rtol: float = 1e-6,
        atol: float = 1e-6,
        float_rtol: float = 1e-6,
        float_atol: float = 1e-6,
        half_rtol: float = 1e-3,
        half_atol: float = 1e-3,
        bfloat16_rtol: float = 1e-2,
        bfloat16_atol: float = 1e-2,
        msg: str | None = None,
    ) -> None:
        """`assertAllClose`, with the tolerance of the coarser of the two dtypes."""
        a = self._array(a)
        b = self._array(b)
        names = {a.dtype.name, b.dtype.name}
        if names & {"float32", "complex64"}:
            rtol = max(rtol, float_rtol)
            atol = max(atol, float_atol)
        if "float16" in names:
            rtol = max(rtol, half_rtol)
            atol = max(atol, half_atol)
        if "bfloat16" in names:
            rtol = max(rtol, bfloat16_rtol)
            atol = max(atol, bfloat16_atol)
        self.assertAllClose(a, b, rtol, atol, msg)

    def assertNotAllEqual(self, a: Any, b: Any, msg: str | None = None) -> None:
        """`assertAllEqual` fails."""
        with self.assertRaises(AssertionError, msg=f"The values are equal. {msg or ''}"):
            self.assertAllEqual(a, b)

    def assertNotAllClose(self, a: Any, b: Any, **kwargs: Any) -> None:
        """`assertAllClose` fails."""
        with self.assertRaises(AssertionError, msg="The values are close."):
            self.assertAllClose(a, b, **kwargs)

    def assertNear(self, f1: float, f2: float, err: float, msg: str | None = None) -> None:
        """Two numbers are at most `err` apart."""
        self.assertTrue(f1 == f2 or abs(f1 - f2) <= err, f"{f1} != {f2} +/- {err}. {msg or ''}")

    def assertArrayNear(
        self, farray1: Collection[SupportsFloat], farray2: Collection[SupportsFloat], err: float, msg: str | None = None
    ) -> None:
        """`assertNear` for two sequences of numbers."""
        self.assertEqual(len(farray1), len(farray2), msg)
        for f1, f2 in zip(farray1, farray2, strict=True):
            self.assertNear(float(f1), float(f2), err, msg)

    def assertNDArrayNear(self, ndarray1: Operand, ndarray2: Operand, err: float, msg: str | None = None) -> None:
        """The norm of the difference is less than `err`."""
        self.assertLess(np.linalg.norm(self._array(ndarray1) - self._array(ndarray2)), err, msg)

    def assertAllGreater(self, a: Operand, comparison_target: float) -> None:
        """Every value is above the target."""
        self.assertGreater(self._array(a).min(), comparison_target)

    def assertAllGreaterEqual(self, a: Operand, comparison_target: float) -> None:
        """No value is below the target."""
        self.assertGreaterEqual(self._array(a).min(), comparison_target)

    def assertAllLess(self, a: Operand, comparison_target: float) -> None:
        """Every value is below the target."""
        self.assertLess(self._array(a).max(), comparison_target)

    def assertAllLessEqual(self, a: Operand, comparison_target: float) -> None:
        """No value is above the target."""
        self.assertLessEqual(self._array(a).max(), comparison_target)

    def assertAllInRange(
        self,
        target: Operand,
        lower_bound: float,
        upper_bound: float,
        open_lower_bound: bool = False,
        open_upper_bound: bool = False,
    ) -> None:
        """Every value lies between the bounds."""
        values = self._array(target)
        if values.size:
            (self.assertAllGreater if open_lower_bound else self.assertAllGreaterEqual)(values, lower_bound)
            (self.assertAllLess if open_upper_bound else self.assertAllLessEqual)(values, upper_bound)

    def assertAllInSet(self, target: Operand, expected_set: Iterable[complex | str | bytes]) -> None:
        """Every value is one of the expected ones."""
        self.assertEmpty(np.setdiff1d(self._array(target), list(expected_set)), "These values are not in the set.")

    def assertDTypeEqual(self, target: Operand, expected_dtype: np.dtype | type | str) -> None:
        """The value has this NumPy dtype."""
        self.assertEqual(self._array(target).dtype, expected_dtype)

    def assertShapeEqual(self, np_array: np.ndarray, tf_tensor: TensorLike, msg: str | None = None) -> None:
        """The tensor's static shape is the array's."""
        self.assertEqual(list(np_array.shape), tf_tensor.shape.as_list(), msg)

    def assertDeviceEqual(self, device1: str | None, device2: str | None, msg: str | None = None) -> None:
        """Two spellings name the same device."""
        first, second = (DeviceSpec.from_string(device or "").to_string() for device in (device1, device2))
        self.assertEqual(first, second, msg)

    def assertProtoEquals(
        self, expected_message_maybe_ascii: Message | str, message: Message, msg: str | None = None
    ) -> None:
        """A message equals another, or the one that a text spells out."""
        expected = expected_message_maybe_ascii
        if isinstance(expected, str):
            expected = text_format.Parse(expected, type(message)())
        self.assertMultiLineEqual(text_format.MessageToString(expected), text_format.MessageToString(message), msg)

    def assertProtoEqualsVersion(
        self,
        expected: str,
        actual: Message,
        producer: int = GRAPH_DEF_VERSION,
        min_consumer: int = 0,
        msg: str | None = None,
    ) -> None:
        """`assertProtoEquals` for a GraphDef whose text leaves out its versions."""
        self.assertProtoEquals(
            f"versions {{ producer: {producer} min_consumer: {min_consumer} }} {expected}", actual, msg
        )

    @contextlib.contextmanager
    def assertRaisesWithPredicateMatch(
        self, exception_type: type[BaseException], expected_err_re_or_predicate: str | Callable[[Any], Any]
    ) -> Iterator[None]:
        """The block raises an error that satisfies a predicate, or whose message matches a pattern."""
        with self.assertRaises(exception_type) as caught:
            yield
        expected = expected_err_re_or_predicate
        error = caught.exception
        matches = expected(error) if callable(expected) else re.search(expected, str(error))
        self.assertTrue(matches, f"{error!r} does not match {expected!r}")

    def assertRaisesOpError(
        self, expected_err_re_or_predicate: str | Callable[[errors.OpError], bool]
    ) -> contextlib.AbstractContextManager[None]:
        """`assertRaisesWithPredicateMatch` for any of `tf.errors`."""
        return self.assertRaisesWithPredicateMatch(errors.OpError, expected_err_re_or_predicate)


def _text_as_bytes(array: np.ndarray) -> np.ndarray:
    return np.char.encode(array, "utf-8") if array.dtype.kind == "U" else array


def _as_numbers(array: np.ndarray) -> np.ndarray:
    """NumPy compares neither bfloat16 nor boxed numbers within a tolerance."""
    if array.dtype == object:
        return np.array(array.tolist())
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array
