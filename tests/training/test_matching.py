"""A stored run knows the columns of new data by their names, and its nodes by their ids."""

import csv
import dataclasses
import json
from pathlib import Path

import numpy as np
import paddle
import pytest
from helpers import close
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import paddle_gcn as pg

pytestmark = pytest.mark.usefixtures("no_figures")

COUNT = 24
COLUMNS = {
    "age>=30": ["yes", "no", "no"],
    "age>=60": [0, 1, 0, 0, 1],
    "age>": [3, 1, 4, 1, 5, 9, 2],
    "pay": ["<=50K", "=", "a b", "ab"],
    "a+b": ["x", "y"],
    "a-b": [7, 8, 8],
    "bag": ["0,1,0", "1,1,0", "2,0,1"],
}


def write(folder, columns=COLUMNS, rows=range(COUNT), order=None, step=2):
    columns = {"id": [f"n{n}" for n in range(COUNT + 1)], "label": "ab"} | columns
    names = [name for name in order or columns if columns[name]]
    cells = [[columns[name][n % len(columns[name])] for name in names] for n in rows]
    pairs = [(n, (n + step) % COUNT) for n in rows]
    edges = [(f"n{a}", f"n{b}") for a, b in pairs if b in rows]
    Path(folder).mkdir(exist_ok=True)
    for name, table in ("nodes", [names, *cells]), ("edges", [("source", "target"), *edges]):
        with open(f"{folder}/{name}.csv", "w", newline="") as file:
            csv.writer(file).writerows(table)
    return folder


def train(data, out="run", **options):
    data = pg.load_nodes(data) if isinstance(data, str) else data
    return pg.train_nodes(data, out, epochs=2, progress=False, **options)


def require_same(answers, expected):
    found, wanted = (sorted(each, key=lambda answer: answer["id"]) for each in (answers, expected))
    assert [(a["id"], a["label"]) for a in found] == [(a["id"], a["label"]) for a in wanted]
    close([a["confidence"] for a in found], [a["confidence"] for a in wanted], 1e-5)


class ByRow(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.table = paddle.nn.Embedding(COUNT, 2)

    def forward(self, x, graph):
        return self.table.weight + pg.propagate(self.table.weight + x[:, :2], graph)


@pytest.mark.parametrize("columns", [COLUMNS, {}], ids=["features", "none"])
@pytest.mark.parametrize("model", ["gcn", "mlp", "sage-sampled", ByRow])
def test_the_order_of_rows_and_columns_changes_no_answer(model, columns):
    train(pg.load_nodes(write("old", columns), id_column=1, label_column=2), model=model)
    own = {} if isinstance(model, str) else {"network": model}
    expected, scores = pg.predict("run", "old", **own), pg.evaluate("run", **own)

    @settings(max_examples=3, derandomize=True, suppress_health_check=list(HealthCheck))
    @given(st.permutations(range(COUNT)), st.permutations(["id", "label", *columns]))
    def check(rows, order):
        answers = pg.predict("run", write("new", columns, rows, order), **own)
        assert [answer["id"] for answer in answers] == [f"n{n}" for n in rows]
        require_same(answers, expected)
        assert pg.evaluate("run", "new", **own) == scores | {"dataset": "new"}

    check()


def test_a_run_stores_its_columns_and_refuses_a_table_that_lacks_one():
    train(write("old"))
    stored = json.loads(Path("run/config.json").read_bytes())["columns"]
    assert (stored["age>=30"], stored["age>=60"], stored["bag"]) == (["no", "yes"], None, 3)
    for name in COLUMNS:
        with pytest.raises(ValueError, match="lacks features") as refusal:
            pg.predict("run", write("new", COLUMNS | {name: None}))
        assert str(refusal.value).endswith(f": {name}")
    with pytest.raises(ValueError, match="line 2: bag is not a list of 3 numbers"):
        pg.predict("run", write("new", COLUMNS | {"bag": ["0,1,0,1"]}))


def test_new_data_may_lack_words_and_spell_names_otherwise():
    train(write("old"), model="mlp")
    columns = {name.upper(): cells for name, cells in COLUMNS.items()}
    columns["PAY"] = [cell.upper() for cell in columns["PAY"]]
    require_same(pg.predict("run", write("new", columns, [2])), pg.predict("run", "old")[2:3])


def test_a_feature_is_never_taken_for_the_labels_or_the_split():
    columns = {"kind": "ab", "label": [1, 5, 2], "test": [0, 1, 2]}
    train(pg.load_nodes(write("old", columns), label_column="kind"), model="mlp")
    answers = pg.predict("run", write("new", columns | {"kind": None}, [0, 1]))
    require_same(answers, pg.predict("run", "old")[:2])


def test_names_from_python_are_not_parsed():
    data = pg.load_nodes(write("old", {"p": [1, 2, 4], "q": [5, 1]}))
    train(data := dataclasses.replace(data, feature_names=["age>=30", "age>=60"]))
    fewer = dataclasses.replace(data, features=data.features[:, :1], feature_names=["age>=30"])
    with pytest.raises(ValueError, match=r"lacks features .*: age>=60"):
        pg.predict("run", fewer)


def test_a_node_keeps_its_vector_in_a_part_of_the_graph_and_after_fine_tuning():
    train(write("old", {}), model="mlp")
    expected = pg.predict("run", "old")
    part = write("part", {}, range(COUNT - 1, 5, -1))
    require_same(pg.predict("run", part), expected[6:])
    train(part, "tuned", init="run", learning_rate=1e-9)
    require_same(pg.predict("tuned", "old"), expected)
    train(part, "tuned", resume=True)
    with pytest.raises(ValueError, match="none for n24"):
        pg.predict("run", write("new", {}, range(1, COUNT + 1)))


@pytest.mark.parametrize("kind", ["nodes", "edges"])
def test_new_data_brings_its_own_files(kind):
    Path(write("old"), f"{kind}.csv").rename("outside.csv")
    train(pg.load_nodes("old", **{kind: "outside.csv"}))
    before = pg.predict("run", "old")
    new = write("new", COLUMNS | {"a-b": [1, 2]}, step=5)
    assert pg.predict("run", new) == pg.predict("run", pg.load_nodes(new)) != before
    Path(new, f"{kind}.csv").unlink()
    with pytest.raises(ValueError, match=f"has no {kind}.csv"):
        pg.predict("run", new)


def test_too_many_labels_to_spread_are_refused_at_once():
    labels, parts = np.arange(40_000) % 1000, np.split(np.arange(3000), 3)
    graph, names = pg.grid_graph(200, 200), list(map(str, range(1000)))
    data = pg.NodeData("big", graph, np.ones((40_000, 1), "f"), labels, names, *parts)
    with pytest.raises(ValueError, match=r"1,000 classes over 40,000 nodes .* limit is 2 GiB"):
        train(data)
    assert not Path("run/config.json").exists()


def test_a_set_of_graphs_may_lack_labels_of_nodes_and_edges_but_not_their_file():
    def write_set(name, count):
        Path(name).mkdir()
        parts = {
            "A": np.arange(1, 2 * count + 1).reshape(-1, 2),
            "graph_indicator": np.arange(2 * count) // 2 + 1,
            "graph_labels": np.arange(count) % 2,
            "node_labels": 5 - np.arange(2 * count) % 5,
            "edge_labels": 3 - np.arange(count) % 3,
        }
        for part, values in parts.items():
            np.savetxt(f"{name}/{name}_{part}.txt", values, "%d", ", ")
        return name

    options = {"model": "gine", "folds": 2, "epochs": 1, "progress": False}
    pg.train_graphs(pg.load_graphs(write_set("A", 16)), "run", **options)
    require_same(pg.predict("run", write_set("B", 2)), pg.predict("run", "A")[:2])
    Path("B/B_node_labels.txt").unlink()
    with pytest.raises(ValueError, match=r"lacks features .*: node label 1"):
        pg.predict("run", "B")


def test_a_run_that_stored_only_the_names_of_its_features_takes_new_data():
    columns = {name: COLUMNS[name] for name in ("age>=60", "pay", "a-b")}
    train(write("old", columns), model="mlp")
    expected, config = pg.predict("run", "old"), json.loads(Path("run/config.json").read_bytes())
    del config["columns"], config["node_ids"]
    Path("run/config.json").write_text(json.dumps(config | {"format_version": 2}))
    new = write("new", {name.upper(): cells for name, cells in columns.items()}, [1])
    require_same(pg.predict("run", new), expected[1:2])
