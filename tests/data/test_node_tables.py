import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import close, write_molecules
from hypothesis import given
from hypothesis import strategies as st

import paddle_gcn as pg
from paddle_gcn.data.csv_writing import to_csv

NODES = """id,label,age,score
007,甲,1.5,2
7,甲,2.5,-1
北京,乙,3,0
a b,乙,4,1e3
x,,5,7
"""
EDGES = """source,target,weight
007,7,0.5
北京,007,2
a b,北京,1
"""


def load(nodes=NODES, edges=EDGES, saved_as="utf-8", **options):
    Path("nodes.csv").write_bytes(nodes.encode(saved_as))
    Path("edges.csv").write_bytes(edges.encode(saved_as))
    return pg.load_nodes(".", **options)


def with_upper_case_header(text):
    header, rest = text.split("\n", 1)
    return f"{header.upper()}\n{rest}"


@pytest.mark.parametrize(
    ("saved", "encoding"),
    [
        (str, "utf-8"),
        (lambda text: text.replace("\n", "\r\n"), "utf-8-sig"),
        (lambda text: text.replace(",", ";"), "utf-8"),
        (lambda text: text.replace(",", ";").replace(".", ","), "utf-8"),
        (lambda text: text.replace(",", "\t"), "utf-16"),
        (lambda text: text.replace(",", ", "), "gbk"),
        (lambda text: "Our graph,,\n\n" + text.replace("\n", "\n,,\n\n"), "utf-8"),
        (lambda text: text.replace("\n", ",,\n"), "utf-8"),
        (with_upper_case_header, "utf-8"),
    ],
)
def test_what_spreadsheets_save_gives_one_graph(saved, encoding):
    data = load(saved(NODES), saved(EDGES), encoding, encoding="gbk" if encoding == "gbk" else None)
    expected = np.zeros((5, 5))
    expected[[0, 2, 3], [1, 0, 2]] = 0.5, 2, 1
    close(data.graph.adjacency.toarray(), expected + expected.T)
    close(data.features, [[1.5, 2], [2.5, -1], [3, 0], [4, 1000], [5, 7]])
    assert data.node_ids == ["007", "7", "北京", "a b", "x"]
    assert (data.class_names, data.labels.tolist()) == (["乙", "甲"], [1, 1, 0, 0, -1])


def test_an_accent_is_the_same_however_it_is_composed():
    data = load(NODES.replace("a b", "zoe\u0308"), EDGES.replace("a b", "zo\u00eb"))
    assert data.graph.adjacency[3, 2] == 1


def test_a_no_break_space_in_an_id_is_a_space():
    assert load(edges=EDGES.replace("a b", "a\xa0b")).graph.adjacency[3, 2] == 1
    assert load(NODES.replace("a b", "a\xa0b")).graph.adjacency[3, 2] == 1


def test_in_a_directed_graph_the_target_gathers():
    a = load(directed=True).graph.adjacency
    assert (a[1, 0], a[0, 1]) == (0.5, 0)


def test_features_and_weights_are_optional_and_a_split_column_is_obeyed():
    nodes = "id,label,split\na,x,train\nb,y,Train\nc,x,val\nd,y,test\ne,,\n"
    data = load(nodes, "source,target\na,b\nb,a\n")
    close(data.features, np.eye(5))
    assert data.graph.adjacency.data.tolist() == [1, 1]
    assert [p.tolist() for p in (data.train, data.validation, data.test)] == [[0, 1], [2], [3]]


@pytest.mark.parametrize(
    ("nodes", "edges", "message"),
    [
        (NODES, EDGES + "\n7,上海,1\n", "edges.csv, line 6: node '上海' is not among the nodes"),
        (NODES, EDGES + "07,x,1\n", "line 5: node '07' .* which have '007'"),
        (NODES, EDGES + "7,x,-2\n", "edges.csv, line 5: the weight -2 is negative"),
        (NODES + "y,甲,old,1\n", EDGES, "nodes.csv, line 7: age is 'old'"),
        ("id;label;age\n7;a;5\nx;b;1.234\n", EDGES, "line 3: age is '1.234', which is ambiguous"),
        (NODES + "Total,,16,1008\n", EDGES, "line 7: 'Total' looks like a row of sums"),
        (NODES + "x,甲,1,1\n", EDGES, "line 7: the id 'x' is empty or repeated"),
        (NODES, "a,b,c\n7,x,7\n", "edges.csv, line 1: name two of the columns source and"),
    ],
    ids=range(8),
)
def test_a_mistake_is_named_with_its_file_and_line(nodes, edges, message):
    with pytest.raises(ValueError, match=message):
        load(nodes, edges)


@given(st.text(st.sampled_from('=+-@ ,"\na1猫'), min_size=1))
def test_a_written_cell_reads_back_and_is_never_a_formula(cell):
    ((read,),) = csv.reader(io.StringIO(to_csv([[cell]]).decode("utf-8-sig"), newline=""))
    assert read in (cell, "'" + cell)
    assert read[0] not in "=+-@" or read[1:].isdigit()


def table(count=12, **columns):
    """Each column repeats its values down the rows."""
    columns = {"id": range(count)} | columns
    rows = ([str(each[n % len(each)]) for each in columns.values()] for n in range(count))
    return "".join(",".join(row) + "\n" for row in [list(columns), *rows])


PAIR = "source,target\n0,1\n"


@pytest.mark.parametrize("names", [["blue", "猫"], ["a", "Łódź"], ["é", "ü"]])
def test_valid_utf_8_is_always_utf_8(names):
    data = load(table(label=names), PAIR)
    assert data.class_names == names and not any("UTF-8" in note for note in data.notes)


def test_another_encoding_must_be_stated():
    with pytest.raises(ValueError, match=r"nodes\.csv, line 3: .* encoding="):
        load(table(label=["a", "Łódź"]), PAIR, "cp1250")
    assert pg.load_nodes(".", encoding="cp1250").class_names == ["a", "Łódź"]


def test_each_kind_of_column_is_read_as_what_it_is(capsys):
    remarks = [f"seen on day {n}" for n in range(12)]
    columns = {
        "facebook_id": range(10**14, 10**15, 7 * 10**13),
        "Remarks": remarks,
        "no": range(1, 13),
    }
    columns |= {"Gender": ["M", "F", "f"], "age": [20, 30, "", 70], "paid": ['"$1,200.50"', "3"]}
    data = load(table(label="ab", **columns), PAIR)
    assert data.feature_names == ["Gender=F", "Gender=M", "age", "paid"]
    close(data.features[:3], [[0, 1, 20, 1200.5], [1, 0, 30, 3], [1, 0, 30, 1200.5]])
    printed = capsys.readouterr().err
    assert all(
        word in printed for word in ("rows: facebook_id, no", "values: Remarks", "median, 30")
    )
    assert all(note in printed for note in data.notes)


@pytest.mark.parametrize(("yes", "no"), [(1, 0), (True, False), ("1.0", "0.0")])
def test_masks_are_the_split(yes, no):
    masks = {f"{p}_mask": np.roll([yes, no, no], k) for k, p in enumerate(["train", "val", "test"])}
    data = load(table(6, label="ab", **masks), PAIR)
    assert [p.tolist() for p in (data.train, data.validation, data.test)] == [
        [0, 3],
        [1, 4],
        [2, 5],
    ]
    assert data.feature_names == []
    with pytest.raises(ValueError, match="line 2: test_mask puts the node in a second split"):
        load(table(label="ab", train_mask=[yes], test_mask=[yes, no]), PAIR)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([-1, 0, 1], ["0", "1"]),
        ([-1, 1], ["-1", "1"]),
        ([-2, -1, 0, 1], ["-2", "-1", "0", "1"]),
        (["Unknown", "NA", "a", "b"], ["a", "b"]),
        (["cat", "CAT", "cat", "dog", "ｃａｔ."], ["cat", "dog"]),
        (["+", "-"], ["+", "-"]),
    ],
)
def test_every_reader_tidies_labels_alike(labels, classes):
    assert load(table(24, label=labels), PAIR).class_names == classes
    Path("set.csv").write_text(table(24, label=labels, **{f"p{n}": [0, 9] for n in range(4)}))
    np.savez("set.npz", x=np.zeros((24, 2, 2), "uint8"), y=np.resize(labels, 24))
    assert pg.load_images("set.csv").class_names == pg.load_images("set.npz").class_names == classes
    if isinstance(labels[0], int):  # The TU format has no mark for a missing label.
        np.savetxt(write_molecules(Path("T")) / "T_graph_labels.txt", np.resize(labels, 40))
        assert pg.load_graphs("T").class_names == list(map(str, labels))


def test_a_column_of_names_is_not_taken_for_the_classes():
    names = [f"n{n}" for n in range(12)]
    for columns in ({"Label": names, "class": "ab"}, {"Label": names, "kind": "ab"}):
        with pytest.raises(ValueError, match="label_column="):
            load(table(**columns), PAIR)
    assert pg.load_nodes(".", label_column="KIND").class_names == ["a", "b"]


@pytest.mark.parametrize(
    "edges",
    [
        "src_id,dst_id\n0,1\n5,2\n",
        "id_1,id_2\n0,1\n5,2\n5,2\n",
        ":START_ID,:END_ID(Page),:TYPE\n0,1,x\n5,2,x\n",
        "# A graph, directed\n# Nodes: 12 Edges: 2\n# FromNodeId\tToNodeId\n0\t1\n5\t2\n",
        "# FromNodeId ToNodeId\n0 1\n5   2\n",
        "# FromNodeId ToNodeId\n0\t1\n5\t2\n",
        "0,1\n5,2",
        "0.0 1.0 1\n5.0 2.0 1\n",
        ",citing,cited\n0,0,1\n1,5,2\n",
        "Target;Source\n1;0\n2;5\n",
    ],
)
def test_published_edge_lists_load(edges):
    graph = load(table(label="ab"), edges, directed=True).graph
    assert (graph.edges.tolist(), graph.weights.tolist()) == ([[0, 5], [1, 2]], [1, 1])


def test_flags_read_a_published_graph_and_the_run_remembers_them(cli, no_figures):
    Path("set").mkdir()
    Path("set/people.txt").write_text(
        table(30, key=range(100, 130), kind="ab", x=[1, 5], z=[3, 4, 9])
    )
    Path("ties.csv").write_text("100,102\n")
    flags = ["--id-column=key", "--label-column=kind", "--ignore-columns", "z", "id"]
    status, _, err = cli(
        "train-nodes", "--nodes=set/people.txt", "--edges=ties.csv", *flags, "--epochs=30"
    )
    assert status == 0 and err.index("Features: 1 (x)") < err.index("epochs in")
    notes = json.loads(Path("runs/set-gcn/config.json").read_bytes())["notes"]
    assert {"Classes: 2 (a, b)", "Split: 18 training, 6 validation and 6 test"} < set(notes)
    assert pg.evaluate("runs/set-gcn")["accuracy"] == 1


def test_tables_without_a_header_take_column_numbers():
    data = load("7\t0.5\ta\n8\t2\tb\n9\t1\ta\n", "7 9\n", id_column=1, label_column=3)
    assert (data.node_ids, data.features.tolist()) == (["7", "8", "9"], [[0.5], [2], [1]])


def test_sentences_are_no_categories_even_if_they_repeat():
    remarks = "we could not reach this person", "moved to another town last year"
    rows = [f"{n},{n % 2},{n * n},{remarks[n % 2]}" for n in range(20)]
    data = load("\n".join(["id,label,age,remark", *rows]), "source,target\n0,1\n")
    assert data.feature_names == ["age"]
