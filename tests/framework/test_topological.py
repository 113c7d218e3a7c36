import random

from gpugraph.framework.topological import topological_order

BEFORE = {"e": "bc", "d": "a", "c": "aa", "b": "", "a": ""}


def test_ready_nodes_come_by_rank():
    assert "".join(topological_order(BEFORE, rank=ord)) == "abcde"
    assert "".join(topological_order(BEFORE, rank=lambda node: -ord(node))) == "badce"


def test_with_no_rank_they_come_as_they_are_listed():
    assert "".join(topological_order({"c": "a", "a": "", "d": "", "b": ""})) == "acdb"


def test_nodes_in_or_after_a_cycle_are_left_out():
    assert topological_order({"a": "", "b": "ac", "c": "b", "d": "c"}) == ["a"]


def test_the_least_ready_node_is_always_next():
    rng = random.Random(0)
    for _ in range(50):
        nodes = rng.sample(range(12), 12)
        before = {node: rng.choices(nodes[:at], k=rng.randrange(3) if at else 0) for at, node in enumerate(nodes)}
        expected = []
        for _ in nodes:
            expected.append(min(node for node in nodes if node not in expected and set(before[node]) <= set(expected)))
        assert topological_order(before, rank=int) == expected
