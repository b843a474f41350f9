"""A stored run on data that it has not seen."""

import json
from pathlib import Path

import numpy as np
import paddle
import pytest
from helpers import ROOT, close, python, redrawn, tensor, toy_images, write_molecules
from paddle.inference import Config, create_predictor
from PIL import Image

import paddle_gcn as pg

pytestmark = pytest.mark.usefixtures("no_figures")


def write_graph(folder, columns, nodes=60):
    """The class shows in the column `high`."""
    rng, labels = np.random.default_rng(0), np.arange(nodes) % 2
    values = {"id": range(nodes), "label": labels, "high": 50 + 9 * labels + rng.random(nodes)}
    rows = zip(*(values.get(name.lower(), np.arange(nodes) % 7) for name in columns), strict=True)
    Path(folder).mkdir()
    Path(folder, "nodes.csv").write_text("\n".join(",".join(map(str, r)) for r in [columns, *rows]))
    edges = [f"{n},{n + 2},{1 + n % 3}" for n in range(nodes - 2)]
    Path(folder, "edges.csv").write_text("\n".join(["source,target,weight", *edges]))
    return folder


def test_node_features_are_matched_by_name(capsys):
    data = pg.load_nodes(write_graph("old", ["id", "label", "high", "other"]))
    assert pg.train_nodes(data, "run", epochs=40, progress=False)["test_accuracy"] == 1
    assert (
        pg.evaluate("run", write_graph("mixed", ["other", "label", "id", "high"]))["accuracy"] == 1
    )
    answers = pg.predict("run", write_graph("new", ["more", "other", "id", "HIGH"], 90))
    assert [(a["id"], a["label"]) for a in answers] == [(str(n), str(n % 2)) for n in range(90)]
    assert "not trained on them: more" in capsys.readouterr().err
    with pytest.raises(ValueError, match="lacks features that the run was trained on: high"):
        pg.predict("run", write_graph("poor", ["id", "more", "other"]))

    pg.export("run", "model")
    about = json.loads(Path("model.json").read_bytes())["paddle_gcn"]
    assert list(about["inputs"]) == ["x", "edges", "graph_ids", "weights"]
    inputs = pg.collate([(data.features, data.graph)])
    predictor = create_predictor(Config("model.json", "model.pdiparams"))
    live = pg.load_model("run")(tensor(data.features), graph=data.graph)
    close(predictor.run(list(map(tensor, inputs)))[0], live, 1e-4)


def test_a_run_of_format_1_has_no_names_and_says_so(capsys):
    run = ROOT / "tests/fixtures/format_1/graphs"
    answers = pg.predict(run, write_molecules(Path("RINGS")))
    assert len(answers) == 40 and "matched by position" in capsys.readouterr().err


@pytest.mark.parametrize("model", ["gin", "gine"])
def test_label_values_of_a_tu_set_keep_their_columns(model, rng):
    def write(name, kinds):
        folder = write_molecules(Path(name))
        for part, rows in (("node", "graph_indicator"), ("edge", "A")):
            count = len(np.loadtxt(folder / f"{name}_{rows}.txt", delimiter=","))
            values = np.r_[kinds, np.zeros(count - 40), np.arange(40 - len(kinds)) % 2 * 3]
            np.savetxt(folder / f"{name}_{part}_labels.txt", values, "%d")
        return folder

    pg.train_graphs(
        pg.load_graphs(write("OLD", [0, 1, 2, 3])), "run", model=model, folds=2, epochs=2
    )
    Path(write("NEW", [0, 1, 1, 3]), "NEW_graph_labels.txt").unlink()
    old, new = (pg.predict("run", name) for name in ("OLD", "NEW"))
    assert [answer["id"] for answer in new] == list(range(1, 41))
    close([a["confidence"] for a in new[1:]], [a["confidence"] for a in old[1:]], 1e-6)
    result = pg.evaluate("run", "OLD")
    trials = json.loads(Path("run/metrics.json").read_bytes())["trials"]
    assert result["accuracy"] in [trial["test_accuracy"] for trial in trials]
    assert result["left_out"] == 20
    with pytest.raises(ValueError, match="no labels"):
        pg.evaluate("run", "NEW")
    assert len(pg.export("run", "model")) == 2


def test_evaluate_prepares_drawn_digits_as_predict_does(digit_run, digits, rng):
    for number, (image, label) in enumerate(
        zip(digits.test_images[:30], digits.test_labels, strict=False)
    ):
        Path("drawn", str(label)).mkdir(parents=True, exist_ok=True)
        redrawn(image, rng).save(f"drawn/{label}/{number}.png")
    right = [a["label"] == Path(a["file"]).parent.name for a in pg.predict(digit_run, "drawn")]
    assert pg.evaluate(digit_run, "drawn")["accuracy"] == np.mean(right) > 0.8


def test_predict_takes_arrays_and_pil_images(digit_run, digits):
    images = digits.test_images[:5]
    logits = pg.load_model(digit_run)(tensor(pg.as_signal(images)))
    expected = paddle.nn.functional.softmax(logits).max(axis=1)
    pictures = [Image.fromarray(image[..., 0]) for image in images]
    forms = [images, images[..., 0] / 255, list(images), pictures, pg.as_signal(images)]
    for form in (*forms, tensor(images.transpose(0, 3, 1, 2))):
        close([answer["confidence"] for answer in pg.predict(digit_run, form)], expected, 1e-5)
    assert len(pg.predict(digit_run, images[0])) == len(pg.predict(digit_run, pictures[0])) == 1


def test_a_paddle_data_set_trains():
    class Pairs(paddle.io.Dataset):
        def __len__(self):
            return len(data.train_labels)

        def __getitem__(self, n):
            return data.train_images[n].transpose(2, 0, 1) / 255, data.train_labels[n : n + 1]

    data = toy_images()
    metrics = pg.train_images(Pairs(), "run", epochs=9, batch_size=8, progress=False)
    assert (metrics["dataset"], metrics["test_accuracy"]) == ("Pairs", 1)


LEAN = """
import sys, paddle_gcn as pg
pg.prepare_picture("digit.png")
assert "paddle" not in sys.modules
pg.predict(sys.argv[1], "digit.png")
assert "matplotlib" not in sys.modules
"""


def test_preparing_needs_no_paddle_and_predicting_no_matplotlib(digit_run, digits, rng):
    redrawn(digits.test_images[0], rng).save("digit.png")
    assert python("-c", LEAN, digit_run).returncode == 0


def test_a_run_remembers_the_encoding_of_its_own_files_only():
    for folder, encoding in (("old", "cp1251"), ("new", "utf-8")):
        nodes = Path(write_graph(folder, ["id", "label", "high"]), "nodes.csv")
        nodes.write_bytes(nodes.read_text().replace("high", "рост").encode(encoding))
    pg.train_nodes(pg.load_nodes("old", encoding="cp1251"), "run", epochs=2, progress=False)
    assert pg.predict("run", "old") == pg.predict("run", "new")


def test_graphs_are_predicted_from_pairs():
    data = pg.load_graphs(write_molecules(Path("RINGS")))
    pg.train_graphs(data, "run", folds=2, epochs=1, progress=False)
    pairs = list(zip(data.features, data.graphs, strict=True))
    expected = [answer["confidence"] for answer in pg.predict("run", data)]
    close([answer["confidence"] for answer in pg.predict("run", pairs)], expected, 1e-5)
    close(pg.predict("run", pairs[3])[0]["confidence"], expected[3], 1e-5)
