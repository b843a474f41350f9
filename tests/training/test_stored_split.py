"""No example that a run has seen is scored, whatever has happened to the data since."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, stopped_at
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import sparse

import paddle_gcn as pg
from paddle_gcn.data import digests
from paddle_gcn.objectives.regression import Regression
from paddle_gcn.training import trainer

pytestmark = pytest.mark.usefixtures("no_figures")

COUNT = 30
NOISE = np.random.default_rng(0).integers(256, size=(2 * COUNT, 4, 4), dtype=np.uint8)
QUICK = {"epochs": 1, "progress": False}


# Each example's regression target is its number, so the scored targets say what was scored.


def write_images(folder, numbers, names):
    Path(folder).mkdir()
    for number, name in zip(numbers, names, strict=True):
        Image.fromarray(NOISE[number]).save(f"{folder}/{name}.png")
    rows = [f"{name}.png,{number}" for number, name in zip(numbers, names, strict=True)]
    Path(folder, "labels.csv").write_text("\n".join(["file,label", *rows]))
    return pg.load_images(folder, objective="regression")


def write_rows(folder, numbers, names):
    Path(folder).mkdir()
    np.savez(f"{folder}/set.npz", x_train=NOISE[numbers], y_train=np.array(numbers, float))
    return pg.load_images(f"{folder}/set.npz", objective="regression")


def write_nodes(folder, numbers, names):
    Path(folder).mkdir()
    name_of = dict(zip(numbers, names, strict=True))
    rows = [f"{name_of[n]},{n},{','.join(map(str, NOISE[n, 0]))}" for n in numbers]
    edges = [f"{name_of[n]},{name_of[n + 1]}" for n in numbers if n + 1 in name_of]
    Path(folder, "nodes.csv").write_text("\n".join(["id,label,a,b,c,d", *rows]))
    Path(folder, "edges.csv").write_text("\n".join(["source,target", *edges]))
    return pg.load_nodes(folder, objective="regression")


def make_graphs(folder, numbers, names):
    """With another name, a chain's nodes are numbered from its other end."""
    steps = [1 if name.startswith("old") else -1 for name in names]
    features = [NOISE[n, ::step].astype("f") for n, step in zip(numbers, steps, strict=True)]
    graphs = [pg.grid_graph(1, 4)] * len(numbers)
    targets = np.array(numbers, float)
    return pg.GraphData(folder, graphs, features, targets, ["y"], objective="regression")


TASKS = {
    "files": (write_images, pg.train_images, {"stages": [2], "hidden": 0}),
    "rows": (write_rows, pg.train_images, {"stages": [2], "hidden": 0}),
    "superpixels": (write_images, pg.train_images, {"graph": "superpixels", "stages": [2]}),
    "nodes": (write_nodes, pg.train_nodes, {}),
    "graphs": (make_graphs, pg.train_graphs, {"folds": 2, "model": "gcn"}),
}


@pytest.fixture
def watch(monkeypatch):
    """The numbers of the examples that each training fitted, and of those that were last scored."""
    log = {"fitted": [], "scored": set()}
    real_fit, real_tested = trainer.fit, Regression.tested

    def fit(batch_loader, scorer, trial_spec, *rest, **options):
        fitted = scorer.targets[np.r_[trial_spec.train, trial_spec.validation]]
        log["fitted"].append(set(fitted.ravel().tolist()))
        return real_fit(batch_loader, scorer, trial_spec, *rest, **options)

    def tested(self, batches, *rest):
        batches = list(batches)
        log["scored"] = {value for _, targets in batches for value in targets.ravel().tolist()}
        return real_tested(self, batches, *rest)

    monkeypatch.setattr(trainer, "fit", fit)
    monkeypatch.setattr(Regression, "tested", tested)
    return log


def old_names(numbers):
    return [f"old{number:02}" for number in numbers]


@pytest.mark.parametrize("task", TASKS)
def test_no_training_example_is_scored_after_the_data_has_changed(task, watch):
    write, train, options = TASKS[task]
    first = list(range(COUNT))
    metrics = train(write("data", first, old_names(first)), "run", **QUICK, **options)
    losses = [trial["validation_loss"] for trial in metrics["trials"]]
    seen = watch["fitted"][np.argmin(losses)]

    @settings(max_examples=8, suppress_health_check=list(HealthCheck))
    @given(
        added=st.integers(1, COUNT),
        removed=st.sets(st.sampled_from(first), max_size=8),
        is_renamed=st.booleans(),
        folder=st.sampled_from(["data", "moved"]),
        random=st.randoms(use_true_random=False),
    )
    def check(added, removed, is_renamed, folder, random):
        numbers = [number for number in range(COUNT + added) if number not in removed]
        random.shuffle(numbers)
        names = [f"new{row}" for row in range(len(numbers))] if is_renamed else old_names(numbers)
        for each in ("data", "moved"):
            shutil.rmtree(each, ignore_errors=True)
        data = write(folder, numbers, names)
        for dataset in filter(None, [data, data.source]):
            result = pg.evaluate("run", dataset)
            assert watch["scored"] and not watch["scored"] & seen
            if result["left_out"]:
                assert watch["scored"] == set(numbers) - seen
                assert result["left_out"] == len(seen - removed)

    check()


@pytest.mark.parametrize("task", TASKS)
def test_other_data_under_the_same_names_is_scored(task, watch):
    write, train, options = TASKS[task]
    first, second = list(range(COUNT)), list(range(COUNT, 2 * COUNT))
    train(write("data", first, old_names(first)), "run", **QUICK, **options)
    if task == "nodes":  # The same ids with the same edges would be the same nodes.
        second = second[::2] + second[1::2]
    assert pg.evaluate("run", write("other", second, old_names(first)))["left_out"] == 0


def test_an_edited_file_and_a_node_with_new_features_are_known_by_name(watch):
    first = list(range(COUNT))
    pg.train_images(write_images("images", first, old_names(first)), "a", **QUICK)
    for number in first:
        Image.fromarray(255 - NOISE[number]).save(f"images/old{number:02}.png")
    pg.evaluate("a")
    assert watch["scored"] == set(first) - watch["fitted"][0]

    data = write_nodes("nodes", first, old_names(first))
    pg.train_nodes(data, "b", **QUICK)
    splits = data.test, data.validation, data.train
    swapped = pg.NodeData(
        "other", data.graph, data.features + 1, data.labels, ["label"], *splits, data.node_ids,
        objective="regression",
    )  # fmt: skip
    with pytest.raises(ValueError, match="no honest score"):
        pg.evaluate("b", swapped)


def test_files_with_equal_content_are_two_examples():
    for split, count in ("train", 6), ("test", 4):
        for number in range(count):
            path = Path("set", split, "ab"[number % 2], f"{number}.png")
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(NOISE[number]).save(path)
    pg.train_images(pg.load_images("set"), "run", **QUICK)
    shutil.move("set", "moved")
    result = pg.evaluate("run", "moved")
    assert (np.sum(result["confusion"]), result["left_out"]) == (4, 0)
    with pytest.raises(ValueError, match="all 6 of these"):
        pg.evaluate("run", "moved/train")


def test_a_fine_tuned_run_is_not_tested_on_what_the_earlier_run_saw(watch):
    first, more = list(range(COUNT)), list(range(2 * COUNT))[::-1]
    pg.train_images(write_rows("first", first, None), "a", **QUICK)
    data = write_rows("more", more, None)
    with stopped_at(1):
        pg.train_images(data, "b", init="a", **QUICK)
    metrics = pg.train_images(data, "b", resume=True, progress=False)
    shutil.rmtree("a")
    expected = set(data.test_labels.ravel().tolist()) - watch["fitted"][0]
    assert 0 < metrics["test_size"] == len(expected) < len(data.test_labels)
    pg.evaluate("b")
    assert watch["scored"] == expected


def write_splits(layout):
    splits = ["train"] * 12 + ["val"] * 6 + ["test"] * 4
    if layout == "pixels":
        header = ",".join(["label", "split", *(f"pixel{n}" for n in range(16))])
        rows = [f"{n},{s},{','.join(map(str, NOISE[n].flat))}" for n, s in enumerate(splits)]
        Path("set.csv").write_text("\n".join([header, *rows]))
        return "set.csv"
    if layout == "npz":
        chosen = {split: np.flatnonzero(np.array(splits) == split) for split in splits}
        arrays = {f"x_{split}": NOISE[rows] for split, rows in chosen.items()}
        np.savez("set.npz", **arrays, **{f"y_{s}": 1.0 * rows for s, rows in chosen.items()})
        return "set.npz"
    write_images("set", range(22), range(22))
    rows = [f"{n}.png,{n},{split}" for n, split in enumerate(splits)]
    Path("set/labels.csv").write_text("\n".join(["file,label,split", *rows]))
    return "set"


@pytest.mark.parametrize("layout", ["pixels", "npz", "table"])
def test_a_given_validation_split_validates(layout, monkeypatch):
    trial_specs = []
    real = trainer.fit
    monkeypatch.setattr(trainer, "fit", lambda *given: trial_specs.append(given[2]) or real(*given))
    data = pg.load_images(write_splits(layout), objective="regression")
    pg.train_images(data, "run", **QUICK)
    labels = np.concatenate([labels for _, labels in data.splits().values()]).ravel()
    found = [
        labels[part].tolist()
        for part in (trial_specs[0].train, trial_specs[0].validation, trial_specs[0].test)
    ]
    assert found == [list(range(12)), list(range(12, 18)), list(range(18, 22))]


def test_a_file_that_is_listed_twice_is_one_example_on_one_side():
    write_images("set", range(12), range(12))
    Path("set/labels.csv").unlink()
    Path("set/link.png").symlink_to("0.png")
    train = [f"{n}.png {n % 2}" for n in [*range(10), 2, 2]] + ["link.png 0"]
    Path("set/train_list.txt").write_text("\n".join(train))
    Path("set/test_list.txt").write_text("\n".join(f"{n}.png {n % 2}" for n in range(8, 12)))
    data = pg.load_images("set")
    np.testing.assert_array_equal(data.train_images[..., 0], NOISE[:8])
    np.testing.assert_array_equal(data.test_images[..., 0], NOISE[8:12])
    Path("set/train_list.txt").write_text("\n".join([*train, "1.png 0"]))
    with pytest.raises(ValueError, match="1.png twice, with different labels"):
        pg.load_images("set")


def test_a_resume_refuses_another_test_split():
    labels = np.arange(COUNT) % 2
    images = NOISE[:COUNT, ..., None]
    data = pg.ImageData("set", images[:20], labels[:20], images[20:], labels[20:], ["a", "b"])
    with stopped_at(1):
        pg.train_images(data, "run", **QUICK)
    other = pg.ImageData("set", images[:20], labels[:20], images[:10], labels[:10], ["a", "b"])
    with pytest.raises(ValueError, match="not the data"):
        pg.train_images(other, "run", resume=True)


def test_a_run_without_a_stored_split_draws_it_again_or_says_that_it_cannot():
    shutil.copytree(ROOT / "tests/fixtures/format_3", ".", dirs_exist_ok=True)
    stored = json.loads(Path("images-run/metrics.json").read_bytes())
    shutil.copy("pixels.csv", "copy.csv")
    for dataset in (None, "copy.csv"):
        assert pg.evaluate("images-run", dataset)["confusion"] == stored["confusion"]
    trials = json.loads(Path("graphs-run/metrics.json").read_bytes())["trials"]
    best = min(trials, key=lambda trial: trial["validation_loss"])
    assert pg.evaluate("graphs-run", "RINGS")["f1"] == best["test_f1"]
    lines = Path("pixels.csv").read_text().splitlines()
    Path("pixels.csv").write_text("\n".join(lines[:-1]))
    with pytest.raises(ValueError, match="cannot tell what it saw"):
        pg.evaluate("images-run")


def test_digests_never_change_and_agree_between_dense_and_sparse():
    matrix = np.array([[0, 1.5, -0.0], [1.5, 0, 0], [0, 0, 0]], np.float32)
    dense = digests.of_rows(matrix)
    assert dense.tolist() == digests.of_rows(sparse.csr_array(matrix)).tolist()
    assert dense.tolist() == [10125506264437530768, 6150636740431618511, 0]
    assert digests.of_texts(["a"]).tolist() == [3405396810240292928]


def test_a_resume_obeys_the_flags_that_name_its_data(cli):
    first = list(range(COUNT))
    write_nodes("data", first, old_names(first))
    write_nodes("other", first[::-1], old_names(first))
    words = ["train-nodes", "--out=run", "--objective=regression", "--epochs=2"]
    with stopped_at(2, raises=False):
        assert cli(*words, "--dataset=data")[0] == 130
    for flags in (["--nodes=other/nodes.csv"], ["--label-column=a"], ["--directed"]):
        assert cli(*words, "--resume", *flags)[0] == 2
    shutil.move("data", "moved")
    assert cli(*words, "--resume", "--dataset=moved")[0] == 0
    assert pg.evaluate("run")["dataset"].endswith("moved")


def test_an_older_regression_with_a_custom_loss_is_not_resumed_in_other_units():
    data = write_rows("data", list(range(COUNT)), None)
    options = {"loss": lambda outputs, targets: (outputs - targets).abs().mean(), **QUICK}
    with stopped_at(1):
        pg.train_images(data, "run", **options)
    config = json.loads(Path("run/config.json").read_bytes())
    Path("run/config.json").write_text(json.dumps(config | {"format_version": 3}))
    with pytest.raises(ValueError, match="standardized targets"):
        pg.train_images(data, "run", resume=True, **options)
