"""Arguments by position, for parameters that have become keyword-only."""

import pickle

import pytest

from gpugraph.patches.old_signatures import by_position

OLD = ["y", "rate", "size"]


def frames(y, *, size=1, rate=2):
    return y, rate, size


frames = by_position(frames, OLD, __name__)


def test_arguments_follow_the_old_order():
    assert frames(0, 5, 6) == frames(0, 5, size=6) == frames(size=6, rate=5, y=0) == (0, 5, 6)


@pytest.mark.parametrize(("args", "kwargs"), [((0, 1, 2, 3), {}), ((0, 1), {"rate": 1})])
def test_a_call_that_was_always_wrong_still_fails(args, kwargs):
    with pytest.raises(TypeError):
        frames(*args, **kwargs)


def test_a_library_gets_the_error_of_today():
    with pytest.raises(TypeError, match="positional"):
        exec("frames(0, 5)", {"frames": frames, "__name__": "other", "__file__": "site-packages/other.py"})


@pytest.mark.parametrize("function", [lambda y, rate, size: 0, lambda *args: 0])
def test_an_old_release_is_left_alone(function):
    assert by_position(function, OLD, __name__) is function


def test_it_pickles_by_the_module_that_holds_it():
    assert pickle.loads(pickle.dumps(frames)) is frames
