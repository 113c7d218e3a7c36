from gpugraph.framework.topological import topological_order

EDGES = ["ad", "ac", "ac", "be", "ce"]


def test_ready_nodes_come_by_rank():
    assert "".join(topological_order("edcba", EDGES, rank=ord)) == "abcde"
    assert "".join(topological_order("abcde", EDGES, rank=lambda node: -ord(node))) == "badce"


def test_with_no_rank_they_come_as_they_became_ready():
    assert "".join(topological_order("abcde", EDGES)) == "abdce"


def test_nodes_in_or_after_a_cycle_are_left_out():
    assert topological_order("abcd", ["ab", "bc", "cb", "cd"]) == ["a"]
