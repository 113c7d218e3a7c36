"""Sizes against the ints that they stand for."""

import itertools
import operator
import random

import numpy as np
import pytest

from gpugraph.devices.codegen.views import Buffer
from gpugraph.devices.jit.size_patterns import Pattern
from gpugraph.devices.support.sizes import NotConstant, Size, Symbols, broadcast_shapes

OPERATIONS = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, min, max]
OPERATIONS += [lambda a, b: a if a == b else abs(b), lambda a, b: a + 1 if a else b]
POINTS = list(itertools.product(range(1, 10), range(13)))


def two_sizes():
    symbols = Symbols()
    return symbols, symbols.new(1, 9, 5), symbols.new(0, 12, 8)


def computed(seed, m, n):
    choose, numbers = random.Random(seed).choice, [m, n, m * n, -3, 1, 2, 4]
    for _ in range(4):
        numbers.append(choose(OPERATIONS)(choose(numbers[:3] + numbers[7:]), choose(numbers)))
    return numbers


def test_arithmetic_is_right_wherever_its_guards_hold():
    valid = 0
    for seed in range(60):
        symbols, m, n = two_sizes()
        try:
            sizes = computed(seed, m, n)
        except ZeroDivisionError:
            continue
        for point in POINTS:
            if (binding := symbols.bind(point)).guards_hold:
                numbers = computed(seed, *point)
                assert list(binding.of(sizes)) == numbers, (seed, point)
                assert binding.text(str(sizes)) == str(numbers)
                assert all(s.low <= x <= s.high for s, x in zip(sizes, numbers, strict=True) if isinstance(s, Size))
                valid += 1
    assert valid > 30 * len(POINTS)


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_slices_are_pythons(step):
    for ends in itertools.product([lambda m: None, lambda m: 2, lambda m: -3, lambda m: m, lambda m: -m], repeat=2):
        symbols, m, n = two_sizes()
        view = Buffer(np.dtype(int), (n,)).whole().indexed((slice(*(end(m) for end in ends), step),))
        assert symbols.bind((5, 8)).guards_hold
        for point in POINTS:
            if (binding := symbols.bind(point)).guards_hold:
                start, length, stride = binding.of((view.offset, *view.shape, *view.strides))
                picked = range(point[1])[slice(*(end(point[0]) for end in ends), step)]
                assert [start + stride * at for at in range(length)] == list(picked)


@pytest.mark.parametrize("use", [int, float, range, np.zeros, lambda n: n * 0.5, lambda n: np.array([n], "int32")])
def test_a_size_never_becomes_a_number(use):
    with pytest.raises(TypeError):
        use(two_sizes()[1])


def test_broadcasting_takes_only_the_same_size_or_one():
    _, m, n = two_sizes()
    assert broadcast_shapes((m, 1), (3, 1, n)) == (3, m, n)
    with pytest.raises(ValueError, match="Cannot broadcast"):
        broadcast_shapes((m,), (n,))
    with pytest.raises(NotConstant):
        np.broadcast_shapes((m,), (m,))


def test_a_pattern_relates_multiples_products_and_counters_and_checks_them():
    def numbers(batch, length):
        return 64, 8 * length, batch, batch * length, length - 3, length

    pattern = Pattern([numbers(*each) for each in [(2, 10), (5, 31), (3, 17), (4, 12)]])
    _, _, batch, _, _, length = pattern.numbers
    assert tuple(pattern.numbers) == numbers(batch, length)
    assert pattern.bind(numbers(7, 50))
    assert not pattern.bind(numbers(7, 5000))
    assert not pattern.bind((65, *numbers(3, 9)[1:]))
    assert not pattern.bind((*numbers(3, 9)[:3], 28, 6, 9))
