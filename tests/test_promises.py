"""What released programs and stored runs rely on. Add to the fixtures, but never change them."""

import argparse
import inspect
import shutil
from pathlib import Path

import numpy as np
import paddle
import pytest
from helpers import close, tensor

import paddle_gcn as pg
from paddle_gcn import cli

FIXTURES = Path(__file__).with_name("fixtures")


def signature(function):
    found = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in found.parameters.values()]
    return str(found.replace(parameters=bare, return_annotation=found.empty))


def public_interface():
    named = {name: getattr(pg, name) for name in pg.__all__}
    named |= {f"plotting.{name}": getattr(pg.plotting, name) for name in pg.plotting.__all__}
    for name, value in named.items():
        yield name + signature(value)
        for owner in getattr(value, "__mro__", ()):
            for key, member in vars(owner).items():
                if owner.__module__.startswith("paddle_gcn") and not key.startswith("_"):
                    if isinstance(member, property):
                        yield f"{name}.{key}"
                    elif callable(getattr(value, key)) and key != "extra_repr":
                        yield f"{name}.{key}{signature(getattr(value, key))}"
    for command, module in cli._COMMANDS.items():
        module.add_arguments(parser := argparse.ArgumentParser(add_help=False))
        for action in parser._actions:
            for flag in action.option_strings or [action.metavar]:
                yield from (f"{command} {flag} {each}".strip() for each in action.choices or [""])


def test_the_public_names_signatures_and_flags_are_the_pinned_ones():
    assert sorted(set(public_interface())) == (FIXTURES / "interface.txt").read_text().splitlines()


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


def test_a_checkpoint_of_format_1_resumes(no_figures):
    run = shutil.copytree(RUNS / "unfinished", "run")
    pg.train_images(pg.load_images(RUNS / "data.npz"), run, resume=True, progress=False)
    x = paddle.rand([2, 16, 1])
    close(pg.load_model(run)(x), pg.load_model(RUNS / "images")(x), 1e-3)
