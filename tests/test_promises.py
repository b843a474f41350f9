"""Stored runs of every format open, predict and resume. Never change the fixtures."""

import json
import shutil
from pathlib import Path

import numpy as np
import paddle
import pytest
from helpers import close, tensor

import paddle_gcn as pg

FIXTURES = Path(__file__).with_name("fixtures")


RUNS = FIXTURES / "format_1"


def logits_of(run, x):
    network = pg.load_model(run)
    if run.name in ("nodes", "graphs"):
        graph = pg.Graph.batch([pg.grid_graph(2, 3), pg.grid_graph(1, 4)])
        return network(tensor(x), graph=graph)
    return network(tensor(x))


@pytest.mark.parametrize("name", ["images", "images-random-graph", "nodes", "graphs"])
def test_a_run_of_format_1_gives_its_logits_and_figures(name, cli):
    with np.load(RUNS / "expected.npz") as expected:
        close(logits_of(RUNS / name, expected[f"{name}/x"]), expected[f"{name}/logits"], 1e-4)
    assert cli("plot", shutil.copytree(RUNS / name, name))[0] == 0


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES.glob("format_2/*-run")))
def test_a_run_of_format_2_resumes_to_its_stored_answers(name, cli, no_figures):
    shutil.copytree(FIXTURES / "format_2", ".", dirs_exist_ok=True)
    expected = json.loads(Path("expected.json").read_bytes())[name]
    stopped = name.replace("-run", "-stopped")
    command, dataset, new = expected["command"], expected["dataset"], expected["new"]
    assert cli(command, "--resume", "--out", stopped, "--dataset", dataset)[0] == 0
    for run, tolerance in ((name, 1e-4), (stopped, 5e-3)):
        close([a["confidence"] for a in pg.predict(run, new)], expected["confidence"], tolerance)


@pytest.mark.parametrize("name", ["images", "nodes", "graphs", "pixels"])
def test_a_run_of_format_3_resumes_to_its_stored_answers(name, cli, no_figures):
    shutil.copytree(FIXTURES / "format_3", ".", dirs_exist_ok=True)
    expected = json.loads(Path("expected.json").read_bytes())[name]
    assert cli(expected["command"], "--resume", "--out", f"{name}-stopped")[0] == 0
    for run, tolerance in ((f"{name}-run", 1e-4), (f"{name}-stopped", 2e-2)):
        found = [answer[expected["key"]] for answer in pg.predict(run, expected["new"])]
        found = [next(iter(each.values())) if isinstance(each, dict) else each for each in found]
        close(found, expected["values"], tolerance)


def test_a_checkpoint_of_format_1_resumes(no_figures):
    run = shutil.copytree(RUNS / "unfinished", "run")
    pg.train_images(pg.load_images(RUNS / "data.npz"), run, resume=True, progress=False)
    x = paddle.rand([2, 16, 1])
    close(pg.load_model(run)(x), pg.load_model(RUNS / "images")(x), 1e-3)
