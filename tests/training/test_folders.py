"""A run folder has one user at a time, and a finished model is never lost."""

import os
from pathlib import Path

import pytest
from helpers import refused, stopped_at, toy_images, write_club, write_molecules

import paddle_gcn as pg
from paddle_gcn.runs import claiming, figures, folder

pytestmark = pytest.mark.usefixtures("no_figures")


def train(out="run", **options):
    usual = {"model": "gcn", "epochs": 3, "progress": False}
    return pg.train_images(toy_images(), out, **usual | options)


def bias(run="run"):
    return pg.load_model(run).output.bias.tolist()


def test_the_old_model_stays_until_the_new_one_is_whole():
    train(), train("expected", seed=1)
    old, files = bias(), sorted(os.listdir("run"))
    with pytest.raises(FloatingPointError):
        train(overwrite=True, learning_rate=1e30, batch_size=8)
    assert (bias(), sorted(os.listdir("run"))) == (old, files)
    with stopped_at(2):
        train(overwrite=True, seed=1)
    assert bias() == old
    train(resume=True)
    assert (bias(), sorted(os.listdir("run"))) == (bias("expected"), files)


def test_a_stop_while_the_new_model_moves_in_loses_nothing(monkeypatch):
    def copy_in(run, source):
        if source.name == "model.safetensors":
            raise OSError("no space")
        real(run, source)

    train(), train("expected", seed=1)
    real = folder.Run.copy_in
    with monkeypatch.context() as patch, pytest.raises(OSError, match="no space"):
        patch.setattr(folder.Run, "copy_in", copy_in)
        train(overwrite=True, seed=1)
    assert bias() == bias("expected")
    train(resume=True)
    assert sorted(os.listdir("run")) == sorted(os.listdir("expected"))


def test_a_folder_in_use_is_refused(monkeypatch):
    def second_training(*_):
        for options in ({"overwrite": True}, {"resume": True}):
            with pytest.raises(ValueError, match="another training is using run"):
                train(**options)
            tried.append(options)

    tried = []
    monkeypatch.setattr(figures, "draw_run", second_training)
    train()
    assert len(tried) == 2


def test_a_default_folder_is_taken_before_it_holds_anything():
    assert [claiming.new_folder(Path("runs"), "a").name for _ in range(2)] == ["a", "a-2"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train --resume --out typo", "no run to resume"),
        ("train-nodes --resume --out typo", "no run to resume"),
        ("train-nodes", "give --dataset or both --nodes and --edges"),
        ("train-nodes --dataset club --out file/run", "file is a file; choose another --out"),
        ("train-graphs --dataset RINGS --out file/run", "file is a file"),
        ("train-nodes --dataset club --hidden 100000000000000000000", "hidden cannot be"),
        ("train-nodes --dataset club --depths 100000000000000000000", "at most"),
        ("train-nodes --dataset club --neighbours 3", "--neighbours is only for --model sage-"),
        ("train --dataset mnist-5k --stages 60000,60000", "above the limit"),
        ("train --stages 8,conv", "widths and pool"),
    ],
)
def test_a_mistake_is_found_before_training(line, cause, cli):
    write_club(Path("club")), write_molecules(Path("RINGS")), Path("file").touch()
    result = cli(*line.split())
    refused(result, cause)
    assert "epoch" not in result[2] and not [*Path().glob("runs/*"), *Path().glob("typo")]


@pytest.mark.parametrize("epoch", [4, 11, 25])
def test_a_node_run_resumes_with_its_finished_runs(epoch, cli):
    words = ["train-nodes", "--dataset", write_club(Path("club")), "--runs=2", "--epochs=10"]
    assert cli(*words, "--depths=3", "--out=whole")[0] == 0
    with stopped_at(epoch, raises=False):
        status, _, err = cli(*words, "--depths=3", "--out=run", "--offline")
    assert status == 130 and err.endswith("train-nodes --resume --out=run --offline\n")
    status, _, err = cli("train-nodes", "--resume", "--out=run")
    assert status == 0 and err.count("epochs in") == 3 - (epoch - 1) // 10
    for file in ("model.safetensors", "predictions.csv"):
        assert Path("run", file).read_bytes() == Path("whole", file).read_bytes()
    run, whole = (folder.Run(name).read_metrics() for name in ("run", "whole"))
    assert (run.trials, run.depths, run.results) == (whole.trials, whole.depths, whole.results)


def test_compare_gives_one_table_and_one_figure(cli):
    first, second = train("a"), train("b", model="gin", epochs=1)
    status, out, _ = cli("compare", "a", "b")
    rows = [line.split() for line in out.splitlines()]
    assert [row[2] for row in rows[1:3]] == ["gcn", "gin"] and status == 0
    assert [row[-1] for row in rows[1:3]] == [f"{m['test_accuracy']:.2%}" for m in (first, second)]
    assert Path(rows[3][1]).read_bytes().startswith(b"\x89PNG")
    refused(cli("compare", "a", "--out=compare.png"), "exists")
