"""Programs walk gradient graphs, branch on static shapes, and take their seeds from the node count."""

import difflib

import pytest

import gpugraph as tf
from tests.op_table import graphs
from tests.op_table.case import family, family_names


def difference(case, known, theirs):
    ours = graphs.listing(tf, case, known)
    if not any(line.startswith("gradients") for line in theirs):  # a gradient that TensorFlow lacks does no harm
        ours = [line for line in ours if not line.startswith("gradients")]
    label = f"{case.name}, {'known' if known else 'unknown'} dimensions"
    return "\n".join(difflib.unified_diff(theirs, ours, f"TensorFlow: {label}", "gpugraph", n=1, lineterm=""))


@pytest.mark.parametrize("family_name", family_names())
def test_graphs_are_tensorflows(family_name):
    records = graphs.read(family_name)
    differences = [
        difference(case, known, theirs)
        for case in family(family_name).CASES
        for known, theirs in zip(graphs.variants(case), records.get(case.name, []), strict=True)
        if theirs is not None
    ]
    if any(differences):
        pytest.fail("\n\n".join(filter(None, differences)), pytrace=False)
