"""`tf.contrib`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.api.contrib import (
        data as data, distributions as distributions, factorization as factorization, framework as framework,
        layers as layers, legacy_seq2seq as legacy_seq2seq, lookup as lookup, losses as losses, metrics as metrics,
        rnn as rnn, seq2seq as seq2seq, slim as slim, training as training, util as util,
    )

_namespaces.complete(__name__)
