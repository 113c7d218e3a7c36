from gpugraph.networks import cells, embeddings, rnn


def _named(module: object, names: str) -> dict[str, object]:
    return {name: getattr(module, name) for name in names.split()}


_CELLS = _named(cells, "RNNCell BasicRNNCell BasicLSTMCell LSTMCell GRUCell MultiRNNCell LSTMStateTuple")
_RNN = _named(rnn, "static_rnn dynamic_rnn")

EXPORTS = {
    "nn": {**_RNN, "embedding_lookup": embeddings.embedding_lookup},
    "nn.rnn_cell": _CELLS,
    "contrib.rnn": {**_CELLS, "static_rnn": rnn.static_rnn},
}
