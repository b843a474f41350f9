"""Graphs in other forms than one row for each edge and one cell for each number."""

import gzip
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from helpers import close
from scipy import sparse

import paddle_gcn as pg


def write(name, rows, separator=","):
    Path(name).write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))


def nodes(ids, **columns):
    rows = ([node, "ab"[n % 2], *(c[n] for c in columns.values())] for n, node in enumerate(ids))
    write("nodes.csv", [["id", "label", *columns], *rows], "\t")


def ring(count):
    one_way = np.roll(np.eye(count, dtype=int), 1, axis=1)
    return one_way + one_way.T


@pytest.mark.parametrize("count", [3, 4, 9])
@pytest.mark.parametrize("has_header", [False, True])
@pytest.mark.parametrize("has_index", [False, True])
@pytest.mark.parametrize("prefix", ["", "n"])
def test_an_adjacency_matrix_is_refused_as_one(count, has_header, has_index, prefix):
    ids = [f"{prefix}{n}" for n in range(count)]
    nodes(ids)
    header = list(ids)
    rows = ring(count).tolist()
    if has_index:
        header = ["", *header]
        rows = [[node, *row] for node, row in zip(ids, rows, strict=True)]
    if has_header:
        rows = [header, *rows]
    write("edges.csv", rows)
    with pytest.raises(ValueError, match=r"looks like an adjacency matrix; .* source,target"):
        pg.load_nodes(".")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([range(6), range(1, 7)], "6 columns and no header"),
        ([[0, 1, 2], [1, 3], [2, 4, 5]], "adjacency lists"),
        ([[0, 1], [1, 3, 4], [2, 4]], "adjacency lists"),
        ([[n, (n + 1) % 9, (n - 1) % 9] for n in range(9)], "adjacency lists"),
        ([[9, 2], [0, 1], [1, 2]], "line 1: this may count the nodes and edges"),
        ([[9, 9, 2], [0, 1, 1], [1, 2, 1]], "line 1: this may count the nodes and edges"),
    ],
)
def test_other_rows_than_edges_are_refused(rows, cause):
    nodes(range(9))
    write("edges.csv", rows, " ")
    with pytest.raises(ValueError, match=cause):
        pg.load_nodes(".")


@pytest.mark.parametrize(
    "rows",
    [
        [[0, 1, 1], [1, 2, 1], [2, 0, 1]],
        [["citing", "cited", "year", "kind"], [0, 1, 1999, "x"], [1, 2, 2000, "x"], [2, 0, 7, "y"]],
        [[n, (n + 1) % 4, 1, 1700] for n in range(4)],
        [[n, (n + 1) % 9, 1] for n in range(9)],
    ],
)
def test_a_list_of_edges_may_be_square(rows):
    pairs = [row[:2] for row in rows if row[0] != "citing"]
    nodes(range(len(pairs)))
    write("edges.csv", rows)
    assert pg.load_nodes(".", directed=True).graph.edges.T.tolist() == pairs


@pytest.mark.parametrize("ids", [[2, 0, 3, 1], [3, 1, 4, 2], "cadb"])
@pytest.mark.parametrize("form", ["general", "symmetric", "pattern", "dense"])
def test_matrix_market_gives_its_matrix(ids, form):
    a = np.triu(np.arange(16.0).reshape(4, 4), 1)
    a = {"symmetric": a + a.T, "pattern": np.sign(a)}.get(form, a)
    options = {"symmetric": {"symmetry": form}, "pattern": {"field": form}}.get(form, {})
    scipy.io.mmwrite("web.mtx", a if form == "dense" else sparse.coo_array(a), **options)
    nodes(ids)
    order = range(4) if ids == "cadb" else [2, 0, 3, 1]
    close(pg.load_nodes(".", directed=True).graph.adjacency.toarray().T, a[np.ix_(order, order)])


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("5 5 1\n1 2 1", "5×5 and real, for 4 nodes"),
        ("4 4 1\n1 2 -1", "negative"),
        ("4 4 2\n1 2 1", "is not a Matrix Market file"),
        ("4 4 1\n1 7 1", "is not a Matrix Market file"),
        ("4 4 9000000000\n1 2 1", "the limit is 2 GiB"),
    ],
)
def test_a_wrong_matrix_market_file_is_refused_under_any_name(body, cause):
    nodes(range(4))
    Path("edges.txt").write_text(f"%%MatrixMarket matrix coordinate real general\n{body}\n")
    with pytest.raises(ValueError, match=cause):
        pg.load_nodes(".")


@pytest.mark.parametrize("name", ["edges.txt.gz", "EDGES.CSV.GZ", "my_links.tsv.gz"])
def test_gzipped_tables_are_found(name):
    Path("nodes.csv.gz").write_bytes(gzip.compress(b"id,label\n0,a\n1,b\n2,a\n"))
    Path(name).write_bytes(gzip.compress(b"0 2\n"))
    assert pg.load_nodes(".", directed=True).graph.edges.tolist() == [[0], [2]]


def test_two_files_that_may_be_the_edges_are_both_named():
    nodes(range(4))
    for name in ("old_edges.csv", "new_edges.csv"):
        write(name, [[0, 1]])
    with pytest.raises(ValueError, match=r"new_edges\.csv, old_edges\.csv .* edges="):
        pg.load_nodes(".")


@pytest.mark.parametrize(
    "written", [str, lambda row: ",".join(map(str, row)), lambda row: " ".join(map(str, row))]
)
def test_a_vector_in_a_cell_gives_its_features(written, rng):
    x = rng.integers(-3, 4, (6, 7)) / 2
    nodes(range(6), bag=list(map(written, x.tolist())))
    write("edges.csv", [[0, 1]])
    data = pg.load_nodes(".")
    close(data.features, x)
    assert data.feature_names[:2] == ["bag[0]", "bag[1]"]


@pytest.mark.parametrize("cells", [["7", "460,572", "1,30,87", "2,4,6"], ["1,5,9", "2,3,8"] * 2])
def test_lists_of_indices_are_named(cells):
    write("edges.csv", [[0, 1]])
    nodes(range(4), bag=cells)
    with pytest.raises(ValueError, match=r"bag as features, .* lists .* ignore_columns="):
        pg.load_nodes(".")
    nodes(range(4), bag=cells, age=[5, 9, 5, 30])
    data = pg.load_nodes(".")
    assert data.feature_names == ["age"]
    assert any("lists" in note and "bag" in note for note in data.notes)


def test_one_list_among_numbers_is_a_mistake():
    write("edges.csv", [[0, 1]])
    nodes(range(4), age=[5, "1,2,3", 5, 30], size=[1, 9, 9, 4])
    with pytest.raises(ValueError, match="line 3: age is '1,2,3'"):
        pg.load_nodes(".")


def test_unclear_numbers_never_become_categories():
    write("edges.csv", [[0, 1]])
    nodes(range(6), debt=["(5)", "(7)"] * 3)
    close(pg.load_nodes(".").features[:2], [[-5], [-7]])
    nodes(range(6), debt=["1,234", "2,345"] * 3)
    with pytest.raises(ValueError, match="debt is '1,234', which is ambiguous"):
        pg.load_nodes(".")


def test_an_empty_weight_gets_a_note():
    nodes(range(4))
    write("edges.csv", [["source", "target", "weight"], [0, 1, ""], [1, 2, 3]])
    data = pg.load_nodes(".", directed=True)
    assert data.graph.weights.tolist() == [1, 3] and "empty weight" in " ".join(data.notes)


def test_columns_count_from_the_end_though_the_last_is_ignored():
    nodes(range(4), kind="xxyy", remark="pqrs")
    write("edges.csv", [[0, 1]])
    data = pg.load_nodes(".", label_column=-2, ignore_columns=[-1])
    assert (data.class_names, data.read_with["ignore_columns"]) == (["x", "y"], ["remark"])
