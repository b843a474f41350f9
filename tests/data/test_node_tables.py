import csv
import io
from pathlib import Path

import numpy as np
import pytest
from helpers import close
from hypothesis import given
from hypothesis import strategies as st

import paddle_gcn as pg
from paddle_gcn.data.tables import to_csv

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


def load(nodes=NODES, edges=EDGES, encoding="utf-8", **options):
    Path("nodes.csv").write_bytes(nodes.encode(encoding))
    Path("edges.csv").write_bytes(edges.encode(encoding))
    return pg.load_nodes(".", **options)


def shouting(text):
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
        (shouting, "utf-8"),
    ],
)
def test_what_spreadsheets_save_gives_one_graph(saved, encoding):
    data = load(saved(NODES), saved(EDGES), encoding)
    expected = np.zeros((5, 5))
    expected[[0, 2, 3], [1, 0, 2]] = 0.5, 2, 1
    close(data.graph.adjacency.toarray(), expected + expected.T)
    close(data.features, [[1.5, 2], [2.5, -1], [3, 0], [4, 1000], [5, 7]])
    assert data.node_ids == ["007", "7", "北京", "a b", "x"]
    assert (data.class_names, data.labels.tolist()) == (["乙", "甲"], [1, 1, 0, 0, -1])


def test_an_accent_is_the_same_however_it_is_composed():
    data = load(NODES.replace("a b", "zoe\u0308"), EDGES.replace("a b", "zo\u00eb"))
    assert data.graph.adjacency[3, 2] == 1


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
        (NODES, EDGES + "\n7,上海,1\n", "edges.csv, line 6: node '上海' is not in nodes.csv"),
        (NODES, EDGES + "07,x,1\n", "line 5: node '07' .* which has '007'"),
        (NODES, EDGES + "7,x,-2\n", "edges.csv, line 5: the weight -2 is negative"),
        (NODES + "y,甲,old,1\n", EDGES, "nodes.csv, line 7: age is 'old'"),
        (NODES + "y,甲,,1\n", EDGES, "nodes.csv, line 7: age is ''"),
        (NODES + 'y,甲,"1,234",1\n', EDGES, "line 7: age is '1,234', which is ambiguous"),
        (NODES + "Total,,16,1008\n", EDGES, "line 7: 'Total' looks like a row of sums"),
        (NODES + "x,甲,1,1\n", EDGES, "line 7: the id 'x' is empty or repeated"),
        (NODES, "a,b\n7,x\n", "edges.csv has no header with the columns source and target"),
    ],
    ids=range(9),
)
def test_a_mistake_is_named_with_its_file_and_line(nodes, edges, message):
    with pytest.raises(ValueError, match=message):
        load(nodes, edges)


@given(st.text(st.sampled_from('=+-@ ,"\na1猫'), min_size=1))
def test_a_written_cell_reads_back_and_is_never_a_formula(cell):
    ((read,),) = csv.reader(io.StringIO(to_csv([[cell]]).decode("utf-8-sig"), newline=""))
    assert read in (cell, "'" + cell)
    assert read[0] not in "=+-@" or read[1:].isdigit()
