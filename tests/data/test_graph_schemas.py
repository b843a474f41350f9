"""What is inferred about a graph's files is stored, and then followed."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, close, write_molecules

import paddle_gcn as pg

pytestmark = pytest.mark.usefixtures("no_figures")


def write(folder, edges="source,target\nn0,n1\n", count=12, **columns):
    """Each column repeats its values down the rows."""
    columns = {"id": [f"n{n}" for n in range(count)], "label": "ab"} | columns
    rows = ([str(each[n % len(each)]) for each in columns.values()] for n in range(count))
    Path(folder).mkdir(exist_ok=True)
    text = "\n".join(";".join(row) for row in [list(columns), *rows])
    Path(folder, "nodes.csv").write_text(text, encoding="utf-8")
    Path(folder, "edges.csv").write_text(edges)
    return folder


def train(data):
    pg.train_nodes(data, "run", model="mlp", epochs=2, progress=False)


def confidences(*args):
    return [prediction["confidence"] for prediction in pg.predict(*args)]


def test_missing_values_in_new_data_get_the_median_of_the_training_data():
    train(pg.load_nodes(write("old", age=[10, 20, 90])))
    expected = confidences("run", write("filled", age=[20, 70]))
    assert confidences("run", write("gaps", AGE=["NA", 70])) == expected
    assert confidences("run", write("empty", age=[""]))[0] == expected[0]
    assert expected[0] != expected[1]


@pytest.mark.parametrize(("decimal", "value"), [("comma", 1234), ("point", 1.234)])
def test_the_decimal_mark_is_stated_and_holds_only_for_the_runs_own_data(decimal, value):
    with pytest.raises(ValueError, match=r"line 3: size is '1\.234', .* decimal="):
        pg.load_nodes(write("old", size=[987, "1.234"]))
    data = pg.load_nodes("old", decimal=decimal)
    close(data.features[:2, 0], [987, value], 1e-4)
    train(data)
    assert confidences("run", "old") == confidences("run", data)
    with pytest.raises(ValueError, match="ambiguous"):
        pg.predict("run", shutil.copytree("old", "new"))


def test_what_lies_below_the_first_rows_counts():
    late_gap = [0.1, 0.7] * 149 + [0.3, ""]
    data = pg.load_nodes(write("g", count=300, late_gap=late_gap, room=[1] * 100 + ["hall"] * 200))
    assert data.feature_names == ["late_gap", "room=1", "room=hall"]
    assert data.features[-1, 0] == np.float32(0.3)
    with pytest.raises(ValueError, match=r"line 301: age is 'old'.* ignore_columns="):
        pg.load_nodes(write("g", count=300, age=[3] * 299 + ["old"]))


def test_weights_keep_all_their_digits():
    data = pg.load_nodes(write("g", "source,target,weight\nn0,n1,0.1\n"), directed=True)
    assert data.graph.weights.tolist() == [0.1]


def test_a_missing_target_may_be_na():
    data = pg.load_nodes(write("g", label=[1.5, "NA", 4]), objective="regression")
    assert np.isnan(data.labels[:, 0]).tolist() == [False, True, False] * 4


def test_a_stored_split_column_is_no_guess_in_new_data(capsys):
    train(pg.load_nodes(write("old", fold=["训练", "训练", "验证", "测试"], age=[1, 5, 2])))
    capsys.readouterr()
    pg.evaluate("run", write("new", fold=["测试"], age=[7, 8, 9]))
    assert "the split is from fold" in capsys.readouterr().err


def test_a_column_number_is_not_sought_among_the_first_rows_values():
    write("g", "7,9\n")
    Path("g/nodes.csv").write_text("7,3,a\n8,1,b\n9,1,a\n")
    data = pg.load_nodes("g", id_column=1, label_column=3)
    assert (data.class_names, data.features[:, 0].tolist()) == (["a", "b"], [3, 1, 1])


def test_another_file_is_not_called_a_damaged_zip():
    Path("set.csv").write_text("smiles,y\nCCO,1.1\n")
    with pytest.raises(ValueError, match="is not a TU data set, which is a folder or a zip"):
        pg.load_graphs("set.csv")


def test_a_tu_set_takes_a_decimal_mark_and_a_run_keeps_to_its_degrees():
    folder = write_molecules(Path("T"))
    pg.train_graphs(pg.load_graphs(folder), "run", folds=2, epochs=1, progress=False)
    expected = confidences("run", folder)
    num_nodes = len(np.loadtxt("T/T_graph_indicator.txt"))
    Path("T/T_node_attributes.txt").write_text("0,5\n" * num_nodes)
    assert confidences("run", folder) == expected
    assert pg.load_graphs(folder).features[0][0].tolist() == [0, 5]
    assert pg.load_graphs(folder, decimal="comma").features[0][0].tolist() == [0.5]


def test_an_older_run_of_a_gb_18030_table_evaluates_predicts_and_resumes(cli):
    """Its edges are in UTF-8, and its numbers have gaps and an unclear decimal mark."""
    shutil.copytree(ROOT / "tests/fixtures/format_3/gb18030", ".", dirs_exist_ok=True)
    expected = json.loads(Path("expected.json").read_bytes())
    assert pg.evaluate("run")["accuracy"] == expected["accuracy"]
    assert [prediction["label"] for prediction in pg.predict("run", "towns")] == expected["label"]
    close(confidences("run", "towns"), expected["confidence"], 1e-5)
    assert cli("train-nodes", "--resume", "--out", "stopped")[0] == 0
    close(confidences("stopped", "towns"), expected["confidence"], 2e-2)
