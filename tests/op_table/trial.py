"""A row built and run in either library. This file also runs under Python 3.7."""

import zlib

import numpy as np


def seeded(*words):
    return np.random.RandomState(zlib.crc32(" ".join(words).encode()))


def drawn(source, dtype, random):
    dtype = source.dtype or dtype
    values = source.draw(random)
    if dtype == "string":
        items = np.array(values, object)
        encoded = [item if isinstance(item, bytes) else str(item).encode() for item in items.flat]
        return np.array(encoded, object).reshape(items.shape)
    if dtype.startswith("complex") and not np.iscomplexobj(values):
        values = np.asarray(values) + 1j * np.asarray(source.draw(random))
    return np.array(values).astype(dtype)


def leaves(result):
    if isinstance(result, dict):
        result = [result[key] for key in sorted(result)]
    elif hasattr(result, "dense_shape"):
        result = [result.indices, result.values, result.dense_shape]
    if isinstance(result, (list, tuple)):
        return [leaf for each in result for leaf in leaves(each)]
    return [] if result is None else [result]


class Trial:
    """One variant of a row, added to the default graph. It refers to tensors by name, so it also runs in a copy."""

    def __init__(self, tf, case, dtype, known=True, build=None):
        self.tf, self.case, self.graph = tf, case, tf.get_default_graph()
        self.known = known
        self.feeds = {}
        random = seeded(case.name)
        inputs = [self._fed(drawn(source, dtype, random)) for source in case.inputs]
        self.differentiable = [
            x for index, x in enumerate(inputs) if x.dtype.is_floating and case.inputs[index].differentiable
        ]

        first_node, earlier_variables = len(self.graph.get_operations()), set(self._variables())
        results = leaves((build or case.build)(tf, *inputs))
        self.nodes = [f"{op.name}={op.type}" for op in self.graph.get_operations()[first_node:]]
        self.initializers = [each.initializer.name for each in self._variables() if each not in earlier_variables]
        self.operations = [each.name for each in results if isinstance(each, tf.Operation)]
        self.outputs = [tf.convert_to_tensor(each) for each in results if not isinstance(each, tf.Operation)]
        self.shapes = [f"{each.dtype.base_dtype.name}{each.shape}".replace(" ", "") for each in self.outputs]
        self.fetches = {"values": [each.name for each in self.outputs]}
        # For "first" and "second": the fed weights of what is differentiated, and the feeds that it is with respect to.
        self.weights, self.sources = {}, {}

    def _variables(self):
        return self.graph.get_collection("variables") + self.graph.get_collection("local_variables")

    def _fed(self, array, shape=None):
        if shape is None:
            shape = array.shape if self.known else [None] * array.ndim
        dtype = "string" if array.dtype == object else array.dtype.name
        placeholder = self.tf.placeholder(dtype, shape, name="fed")
        self.feeds[placeholder.name] = array
        return placeholder

    def differentiate(self, twice=True):
        """Add first and second derivatives to the fetches, as far as the ops have gradients."""
        if self.case.error or "gradient" in self.case.limits:
            return self
        try:
            gradients, weights = self._add_gradients("first", "values", self.outputs, self.differentiable)
            if twice and "second" not in self.case.limits:
                self._add_gradients("second", "first", gradients, self.differentiable + weights)
        except LookupError as error:
            if type(error) is not LookupError:
                raise
        return self

    def _add_gradients(self, order, previous, results, sources):
        positions = [index for index, y in enumerate(results) if y is not None and y.dtype.is_floating]
        if not (positions and sources):
            return [], []
        if all(results[index].shape.is_fully_defined() for index in positions):
            shapes = {index: results[index].shape.as_list() for index in positions}
        else:
            shapes = dict(enumerate(np.shape(value) for value in self.run()[0][previous]))
        random = seeded(self.case.name, order)
        ys = [results[index] for index in positions]
        weights = []
        for index in positions:
            y = results[index]
            array = np.array(random.uniform(0.5, 1.5, shapes[index]).round(2), y.dtype.as_numpy_dtype)
            weights.append(self._fed(array, y.shape))
        gradients = [g if g is None else self.tf.convert_to_tensor(g) for g in self.tf.gradients(ys, sources, weights)]
        self.fetches[order] = [g if g is None else g.name for g in gradients]
        self.weights[order] = {index: weights[count].name for count, index in enumerate(positions)}
        self.sources[order] = [x.name for x in sources]
        return gradients, weights

    def run(self, graph=None, config=None, feeds=None):
        """For each run, the fetched arrays under "values", "first" and "second"."""
        return run_together([self], graph, config, feeds)[0]


def run_together(trials, graph=None, config=None, feeds=None):
    """The results of several trials of one graph, from one new Session."""
    feeds = feeds or {name: array for trial in trials for name, array in trial.feeds.items()}
    results = [[] for _ in trials]
    with trials[0].tf.Session(graph=graph or trials[0].graph, config=config) as session:
        session.run([name for trial in trials for name in trial.initializers], feeds)
        for run in range(max(trial.case.runs for trial in trials)):
            for turn in range(max(len(trial.operations) for trial in trials)):
                session.run([name for trial in trials for name in trial.operations[turn : turn + 1]], feeds)
            wanted = {name: name for trial in trials for names in trial.fetches.values() for name in names if name}
            fetched = {name: _as_array(value) for name, value in session.run(wanted, feeds).items()}
            for index, trial in enumerate(trials):
                if run < trial.case.runs:
                    results[index].append({key: list(map(fetched.get, names)) for key, names in trial.fetches.items()})
    return results


def _as_array(value):
    return np.array(value, object) if isinstance(value, bytes) else np.asarray(value)
