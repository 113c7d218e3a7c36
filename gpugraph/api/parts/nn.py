from gpugraph.ops import random_ops


def _named(module, names):
    return {name: getattr(module, name) for name in names.split()}


_SEEDS = _named(random_ops, "set_random_seed get_seed")
_RANDOM = _named(random_ops, "random_uniform random_normal truncated_normal random_shuffle multinomial")

EXPORTS = {
    "": {**_SEEDS, **_RANDOM},
    "random": {
        **_SEEDS,
        **_named(random_ops, "truncated_normal multinomial categorical"),
        "uniform": random_ops.random_uniform,
        "normal": random_ops.random_normal,
        "shuffle": random_ops.random_shuffle,
    },
    "python.framework.random_seed": _SEEDS,
    "python.ops.random_ops": {**_RANDOM, "categorical": random_ops.categorical},
}
