"""`tf.random`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.ops.random import sampling as _random_ops
from gpugraph.ops.random.candidates import (
    all_candidate_sampler as all_candidate_sampler, fixed_unigram_candidate_sampler as fixed_unigram_candidate_sampler,
    learned_unigram_candidate_sampler as learned_unigram_candidate_sampler,
    log_uniform_candidate_sampler as log_uniform_candidate_sampler,
    uniform_candidate_sampler as uniform_candidate_sampler,
)
from gpugraph.ops.random.sampling import (
    categorical as categorical, get_seed as get_seed, multinomial as multinomial, set_random_seed as set_random_seed,
    truncated_normal as truncated_normal,
)

gamma = _random_ops.random_gamma
normal = _random_ops.random_normal
poisson = _random_ops.random_poisson
shuffle = _random_ops.random_shuffle
uniform = _random_ops.random_uniform

if _typing.TYPE_CHECKING:
    from gpugraph.ops.random.stateless import (
        stateless_categorical as stateless_categorical, stateless_multinomial as stateless_multinomial,
        stateless_random_normal as stateless_normal, stateless_random_uniform as stateless_uniform,
        stateless_truncated_normal as stateless_truncated_normal,
    )

_namespaces.complete(__name__)
