from pathlib import Path

import numpy as np
import pytest
from helpers import close
from hypothesis import given
from hypothesis import strategies as st

import paddle_gcn as pg
from paddle_gcn.data.splits import fold_numbers, hold_out

BARE = {"A": "1, 2\n2, 1\n3, 4\n", "graph_indicator": "1\n1\n2\n2\n2\n", "graph_labels": "1\n-1\n"}


def load(**parts):
    Path("set").mkdir()
    for part, text in (BARE | parts).items():
        Path(f"set/SET_{part}.txt").write_bytes(text.encode())
    return pg.load_graphs("set")


def test_without_node_labels_the_degree_is_the_feature():
    data = load()
    assert (data.class_names, data.labels.tolist()) == (["-1", "1"], [1, 0])
    close(data.graphs[1].adjacency.toarray(), [[0, 1, 0], [1, 0, 0], [0, 0, 0]])
    close(data.features[1], [[0, 1, np.log(2)], [0, 1, np.log(2)], [1, 0, 0]], 1e-6)


def test_label_columns_and_attributes_join():
    labels = "5, 0\r\n7, 0\r\n5, 1\r\n5, 0\r\n5, 0\r\n\r\n"
    attributes = "0.5\n-2e1\n0\n0\n0\n"
    data = load(node_labels=labels, node_attributes=attributes)
    close(data.features[0], [[1, 0, 1, 0, 0.5], [0, 1, 1, 0, -20]])


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"A": "1, 6\n"}, "SET_A.txt must hold pairs of nodes from 1 to 5"),
        ({"A": "1, 3\n"}, "joins nodes of different graphs"),
        ({"graph_labels": "1\n"}, "has 1 rows, but should have 2"),
        ({"node_labels": "C\nN\nC\nC\nO\n"}, "SET_node_labels.txt, line 1: 'C' is not a number"),
        ({"node_labels": "1\n\n1, 2\n1\n1\n1\n"}, "line 3: 2 numbers, but the lines above have 1"),
        ({"graph_labels": "1, 0\n0, 1\n"}, "has 2 columns, but a graph has one class"),
        ({"A": "n/a, 2\n2, 1\n"}, "line 1: 'n/a' is not a number"),
        ({"A": "1, 2.5\n"}, "holds 2.5"),
    ],
)
def test_a_bad_file_is_named(parts, message):
    with pytest.raises(ValueError, match=message):
        load(**parts)


def test_mutag_has_its_published_sizes(real_data):
    data = pg.load_graphs("mutag", data_dir=real_data)
    assert np.bincount(data.labels).tolist() == [63, 125]
    assert np.concatenate(data.features).shape == (3371, 7)


@given(st.lists(st.integers(0, 3), min_size=10, max_size=80), st.integers(2, 10))
def test_folds_and_splits_are_stratified(labels, folds):
    labels = np.array(labels)
    numbers = fold_numbers(labels, folds, seed=1)
    for members in (labels >= 0, *(labels == label for label in set(labels))):
        assert np.ptp(np.bincount(numbers[members], minlength=folds)) <= 1
    kept, held = hold_out(labels, 0.2)
    assert sorted([*kept, *held]) == list(range(len(labels)))
    assert set(labels[kept]) == set(labels)


def test_edge_labels_and_attributes_follow_their_edges():
    data = load(A="4, 3\n1, 2\n2, 1\n", edge_labels="7\n5\n5\n", edge_attributes="0.5\n2\n3\n")
    assert data.graphs[1].edges.tolist() == [[1, 0], [0, 1]]
    close(data.graphs[1].edge_features, [[0, 1, 0.5]] * 2)
    close(data.graphs[0].edge_features, [[1, 0, 2], [1, 0, 3]])


@pytest.mark.parametrize("model", ["gine", "gated"])
def test_a_class_that_only_the_edge_labels_show_is_learned(model, no_figures):
    nodes = np.arange(80)
    classes = np.arange(40) % 2
    texts = {
        "A": [f"{a + 1}, {a + 2}" for a in nodes[::2]],
        "graph_indicator": nodes // 2 + 1,
        "graph_labels": classes,
        "edge_labels": classes,
        "node_attributes": np.ones(80),
    }
    data = load(**{part: "\n".join(map(str, rows)) for part, rows in texts.items()})
    metrics = pg.train_graphs(data, "run", model=model, folds=2, epochs=20, batch_size=4)
    assert metrics["test_accuracy"] == 1


@pytest.mark.parametrize(
    "parts",
    [
        {"A": "1, 2\n1, 2\n2, 1\n3, 4\n"},
        {"A": "1;2\r\n;\r\n3;4\r\n", "node_attributes": "0,5\n2\n0\n0\n0\n"},
        {"A": 'from,to\n"1.0","2.0"\n3.00E+00,4\n'},
        {"graph_indicator": "1\n1\n3\n3\n3\n"},
        {"graph_indicator": "1\n1\n3\n3\n3\n", "graph_labels": "1\n5\n-1\n"},
    ],
)
def test_other_ways_of_saving_give_the_same_graphs(parts):
    data = load(**{"node_attributes": "0.5\n2\n0\n0\n0\n"} | parts)
    assert [data.class_names[label] for label in data.labels] == ["1", "-1"]
    assert [graph.weights.tolist() for graph in data.graphs] == [[1, 1], [1, 1]]
    close(data.features[0], [[0.5], [2]])
