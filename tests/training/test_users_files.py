"""A run replaces only what a run wrote, and never an input."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, refused, stopped_at, toy_images
from scene_files import BANDS, LABELS, geotiff

import paddle_gcn as pg
from paddle_gcn.runs.claiming import claimed

FIXTURES = ROOT / "tests" / "fixtures"
OLD_RUNS = sorted(str(p.parent.relative_to(FIXTURES)) for p in FIXTURES.glob("*/*/config.json"))


def train(out="run", **options):
    usual = {"model": "gcn", "epochs": 2, "progress": False}
    return pg.train_images(toy_images(), out, **usual | options)


def train_scene(bands=BANDS, **options):
    data = pg.SceneData("s", bands, LABELS)
    return pg.train_pixels(data, "run", model="pixel", epochs=1, progress=False, **options)


def put(name, text='{"task": "mine"}'):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def contents():
    return {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "name", ["config.json", "metrics.json", "model.safetensors", "map.png", "classes.csv", ".lock"]
)
def test_a_users_file_is_not_taken_for_a_run(name):
    put(f"run/{name}")
    before = contents()
    for options in ({}, {"overwrite": True}, {"resume": True}):
        with pytest.raises(ValueError, match=f"{name} is not known as a run's"):
            train_scene(**options)
    assert contents() == before


@pytest.mark.parametrize("name", [".replacement", ".replacement/a", ".replacement/metrics.json"])
def test_a_users_replacement_stays(name, no_figures):
    put(f"run/{name}")
    train()
    before = contents()
    with pytest.raises(ValueError, match="replacement is not known as a run's"):
        train(overwrite=True)
    assert contents() == before and Path("run", name) in before
    pg.load_model("run")


def test_a_name_that_the_run_did_not_use_is_the_users(no_figures):
    train_scene()
    put("run/predictions.tif")
    train(overwrite=True)
    assert Path("run/predictions.tif").exists() and not Path("run/predictions.png").exists()


def test_a_file_that_came_after_a_stop_is_not_replaced(no_figures):
    with stopped_at(2):
        train()
    put("run/accuracy.png")
    with pytest.raises(ValueError, match="accuracy.png is not known"):
        train(resume=True)


@pytest.mark.parametrize("name", OLD_RUNS)
def test_an_old_run_is_replaced_and_a_users_table_stays(name, no_figures):
    shutil.copytree(FIXTURES / name, "run")
    is_of_nodes = '"task": "nodes"' in Path("run/config.json").read_text("utf-8")
    if not is_of_nodes:
        put("run/predictions.csv")
    train("expected", epochs=1)
    train(overwrite=True, epochs=1)
    assert set(os.listdir("run")) == {*os.listdir("expected"), *["predictions.csv"][is_of_nodes:]}


def test_a_replaced_map_takes_its_sidecars_along(no_figures):
    train_scene(geotiff("a.tif", BANDS))
    before = set(os.listdir("run"))
    put("run/predictions.tif.ovr"), put("run/confidence.tif.aux.xml")
    train_scene("a.tif", overwrite=True)
    assert set(os.listdir("run")) == before


@pytest.mark.parametrize("source", ["run", "missing/../run", "run/predictions.png"])
def test_a_run_that_is_an_input_is_not_replaced(source, no_figures):
    train_scene()
    before = contents()
    with (
        pytest.raises(ValueError, match="is an input"),
        claimed("run", (), False, True, [Path(source)]),
    ):
        pass
    assert contents() == before


def test_a_run_goes_where_its_path_leads(no_figures):
    train("missing/../run")
    assert Path("run/metrics.json").exists() and not Path("missing").exists()


def test_figures_replace_only_a_runs_own(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("paddle_gcn.runs.figures.draw_run", lambda *_: [])
        train_scene()
    put("run/map.png")
    refused(cli("plot", "run"), "map.png is not known")
    os.remove("run/map.png")
    assert cli("plot", "run")[0] == 0
    refused(cli("compare", "run", "--out=run/map.png", "--overwrite"), "is an input")
    refused(cli("compare", "run", "--out=figure.pdf"), "must end in .png")


def test_saved_inputs_go_home_and_replace_nothing(no_figures):
    train()
    put("home/seen/picture.png", "mine")
    pg.predict("run", np.zeros((8, 6, 1), np.uint8), save_inputs="~/seen")
    assert sorted(os.listdir("home/seen")) == ["picture-2.png", "picture.png"]
    assert Path("home/seen/picture.png").read_text() == "mine"


def test_a_training_and_its_map_never_replace_an_input(cli, no_figures):
    scene, labels = geotiff("a.tif", BANDS), geotiff("labels.tif", LABELS)
    words = ["train-pixels", "--scene", scene, "--model=pixel", "--epochs=1", "--out=run"]
    assert cli(*words, "--labels", labels)[0] == 0
    before = contents()
    for out in (scene, labels, "missing/../labels.tif", "run/predictions.tif"):
        refused(cli("predict", "run", scene, "--out", out, "--overwrite"), "is an input")
    refused(cli(*words, "--labels", labels, "--init=run", "--overwrite"), "run is an input")
    refused(cli(*words, "--labels=run/predictions.tif", "--overwrite"), "tif is an input")
    assert contents() == before
