"""What released programs and stored runs rely on. Add to the fixtures, but never change them."""

import inspect
import json
import re
import shutil
from functools import reduce
from itertools import filterfalse
from pathlib import Path

import numpy as np
import paddle
import pytest
from helpers import close, tensor

import paddle_gcn as pg
from paddle_gcn import cli

FIXTURES = Path(__file__).with_name("fixtures")


RELEASED = (FIXTURES / "interface.txt").read_text().splitlines()
IS_FLAG = re.compile(r"[a-z-]+ ").match


def parameters_of(arguments):
    """The parameters of a line of the fixture, such as `x, *, graph=None`."""
    return inspect.signature(eval(f"lambda {arguments}: None")).parameters


def broken_calls(released, now):
    """The ways in which a call that fits the `released` parameters would fail or change."""
    places = {name: place for place, name in enumerate(now)}
    for place, (name, old) in enumerate(released.items()):
        new = now.get(name)
        if new is None or new.kind not in (old.kind, new.POSITIONAL_OR_KEYWORD):
            yield f"{name} is gone"
        elif old.kind is old.POSITIONAL_OR_KEYWORD and places[name] != place:
            yield f"{name} has moved"
        elif old.default is not old.empty and new.default != old.default:
            yield f"{name} has another default"
    for name, new in now.items():
        is_rest = new.kind in (new.VAR_POSITIONAL, new.VAR_KEYWORD)
        if name not in released and new.default is new.empty and not is_rest:
            yield f"{name} is required"


@pytest.mark.parametrize(
    ("now", "is_broken"),
    [
        ("a, b=1, *, c=2, d=3", False),
        ("a=0, b=1, c=2", False),
        ("a, *, b=1, c=2", True),
        ("a, d=3, b=1, *, c=2", True),
        ("a, b=1, *, c=3", True),
        ("a, b=1, *, c=2, d", True),
        ("a, b=1", True),
    ],
)
def test_growth_is_told_from_a_break(now, is_broken):
    assert any(broken_calls(parameters_of("a, b=1, *, c=2"), parameters_of(now))) == is_broken


def test_every_released_call_still_binds():
    for line in filterfalse(IS_FLAG, RELEASED):
        name, _, arguments = line.partition("(")
        value = reduce(getattr, name.split("."), pg)
        if arguments:
            now = inspect.signature(value).parameters
            assert list(broken_calls(parameters_of(arguments[:-1]), now)) == [], name


def test_every_released_flag_still_parses():
    required = {
        "evaluate": ["run"],
        "predict": ["run", "file"],
        "plot": ["run"],
        "compare": ["run"],
    }
    required["export"] = ["run", "--out", "o"]
    switches = "offline json overwrite augment resume visualdl directed digits mirror"
    for command, flag, *choice in map(str.split, filter(IS_FLAG, RELEASED)):
        is_switch = flag[2:].removeprefix("no-") in switches.split()
        number = "0.5" if flag in ("--dropout", "--train-share") else "1"
        value = choice or ([] if is_switch else [number])
        words = [command, *required.get(command, []), *([flag, *value] if flag[:2] == "--" else [])]
        assert cli.parser().parse_args(words).command == command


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
