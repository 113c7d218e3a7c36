import numpy as np
import pytest

import gpugraph as tf
from gpugraph.ops.random.sampling import parameterized_truncated_normal

Generator = tf.random.experimental.Generator


def run(fetches):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return session.run(fetches)


@pytest.mark.parametrize(
    ("seed", "state"), [(-1, [-1, -1, -1]), (2**70 + 5, [5, 64, 0]), ([1, 2], [0, 1, 2]), ([1, 2, 3, 4], [1, 2, 3])]
)
def test_states_are_tensorflows(seed, state):
    assert tf.random.experimental.create_rng_state(seed, 1).tolist() == state


def test_binomial_numbers_have_their_moments():
    counts, probs = np.array([5.0, 300, 300, 40, 7, 7]), np.array([0.2, 0.7, 0.01, 0.5, 0, 1])
    drawn = run(Generator.from_seed(1).binomial([6, 4000], counts, probs))
    np.testing.assert_allclose(drawn.mean(1), counts * probs, rtol=0.04)
    np.testing.assert_allclose(drawn.var(1), counts * probs * (1 - probs), rtol=0.08)


def test_each_row_of_bounded_normal_numbers_has_its_own_bounds():
    low, high = np.array([-2, 0.2, 3, -np.inf]), np.array([2, 0.4, np.inf, -1])
    drawn = run(parameterized_truncated_normal([4, 3000], minvals=low, maxvals=high, seed=1))
    assert (drawn.min(1) >= low).all() and (drawn.max(1) <= high).all()
    np.testing.assert_allclose(drawn.mean(1), [0, 0.299, 3.283, -1.525], atol=0.04)


def test_generators_without_a_seed_and_split_ones_differ():
    generators = [Generator.from_non_deterministic_state() for _ in range(2)] + Generator.from_seed(1).split(2)
    assert len(set(run([each.uniform_full_int([]) for each in generators]))) == 4


def test_a_reset_repeats_the_numbers():
    generator = Generator.from_seed(5)
    values, reset = generator.normal([3]), generator.reset_from_seed(5)
    with tf.Session() as session:
        session.run(generator.state.initializer)
        first, second = session.run(values), session.run(values)
        session.run(reset)
        assert first.tolist() == session.run(values).tolist() != second.tolist()
