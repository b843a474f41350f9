import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    ROOT,
    python,
    refused,
    toy_images,
    write_class_folders,
    write_club,
    write_molecules,
)
from PIL import Image

from paddle_gcn.cli import parser


def test_help_needs_no_paddle():
    imports = python("-X", "importtime", "-m", "paddle_gcn", "train", "--help").stderr.split()
    assert "paddle_gcn.cli.options" in imports and not {"paddle", "numba"} & set(imports)


@pytest.mark.slow
def test_the_script_falls_back_to_the_sample_and_says_so():
    done = python(ROOT / "scripts/train_mnist.py", "--epochs=1")
    assert "NOT full MNIST" in done.stderr and "epoch 1/1" in done.stderr
    assert "mnist-5k" in done.stdout.splitlines()[0] and "epoch 1/1" not in done.stdout
    assert {"accuracy.png", "filters.png"} < set(os.listdir("runs/mnist-5k-gcn"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train --dataset mnist", "--data-dir"),
        ("train --dataset mnsit", "none of mnist"),
        ("train --model cnn", "invalid choice"),
        ("train --epochs 0", "at least 1"),
        ("train --lr nan", "above 0"),
        ("train --resume", "needs --out"),
        ("train --device gpu", "use --device cpu"),
        ("train-nodes --dataset cora", "downloads are off"),
        ("train-nodes --dataset .", "no nodes.csv"),
        ("train-graphs --dataset no/where", "check the path"),
        ("evaluate nowhere", "not a run folder"),
        ("predict . a.png", "not a run folder"),
    ],
)
def test_a_mistake_gets_one_line(line, cause, cli):
    refused(cli(*line.split()), cause)
    assert not Path("runs").exists()


def test_evaluate_prints_the_accuracy_the_classes_and_the_matrix(digit_run, cli):
    metrics = json.loads((digit_run / "metrics.json").read_text())
    lines, matrix = cli("evaluate", digit_run)[1].splitlines(), np.array(metrics["confusion"])
    assert lines[0] == f"Accuracy {metrics['test_accuracy']:.2%} on 1,000 examples of mnist-5k"
    shares = matrix[2, 2] / matrix[:, 2].sum(), matrix[2, 2] / 100
    assert lines[5].split() == ["2", "100", *(f"{share:.1%}" for share in shares)]
    assert np.loadtxt(lines[-10:], int)[:, 1:].tolist() == metrics["confusion"]


def test_odd_class_names_stay_text_from_training_to_the_terminal(cli):
    write_class_folders(Path("set"), toy_images(), ["$\\frac$", "red\x1b[31m", "猫"])
    assert cli("train", "--dataset=set", "--epochs=2", "--model=GIN")[0] == 0
    for words in (["evaluate", "runs/set-gin"], ["predict", "runs/set-gin", "set"]):
        status, out, _ = cli(*words)
        assert status == 0 and "猫" in out and "red\\x1b[31m" in out and "\x1b" not in out


def test_nodes_and_graphs_train_evaluate_and_redraw(cli):
    club, rings = write_club(Path("club")), write_molecules(Path("RINGS"))
    out = cli("train-nodes", "--dataset", club, "--runs=2", "--epochs=9", "--depths", 1, 3)[1]
    assert "2 runs" in out and "±" in out
    assert "2 folds" in cli("train-graphs", "--dataset", rings, "--folds=2", "--epochs=2")[1]
    assert cli("train-graphs", "--dataset", rings, "--folds=2", "--epochs=1")[0] == 0
    assert sorted(os.listdir("runs")) == ["RINGS-gin", "RINGS-gin-2", "club-gcn"]
    for run in ("runs/club-gcn", "runs/RINGS-gin"):
        assert cli("evaluate", run)[1].startswith("Accuracy")
    for figure in Path("runs/club-gcn").glob("*.png"):
        figure.unlink()
    drawn = [Path(line) for line in cli("plot", "runs/club-gcn")[1].splitlines()]
    assert [path.stem for path in drawn if path.exists()][-2:] == ["embedding", "depth"]
    refused(cli("predict", "runs/club-gcn", "a.png"), "a run of nodes takes one data set")


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("config.json", lambda b: b[:50], "config.json is damaged"),
        ("config.json", lambda b: b"[1]", "config.json is damaged"),
        ("config.json", lambda b: b.replace(b'"stages"', b'"x"'), "config.json is damaged"),
        ("config.json", lambda b: b.replace(b": 512", b": 99"), "model.safetensors is damaged"),
        (
            "config.json",
            lambda b: b.replace(b't_version": ', b't_version": 9'),
            "upgrade paddle_gcn",
        ),
        ("model.safetensors", lambda b: b[:-9], "model.safetensors is damaged"),
        ("model.safetensors", lambda b: b"", "model.safetensors is damaged"),
    ],
)
def test_a_damaged_or_newer_run_gets_one_line(file, change, cause, digit_run, cli):
    path = Path(shutil.copytree(digit_run, "run"), file)
    path.write_bytes(change(path.read_bytes()))
    for words in (["evaluate"], ["plot"], ["predict", "a.png"], ["export", "--out=m"]):
        refused(cli(words[0], "run", *words[1:]), cause)


@pytest.mark.parametrize("command", ["train", "train-nodes", "train-graphs", "train-pixels"])
def test_the_help_has_a_line_for_each_model(command, capsys):
    with pytest.raises(SystemExit):
        parser().parse_args([command, "--help"])
    text = capsys.readouterr().out
    names = re.search(r"--model \{(.*?)\}", text)[1].split(",")
    assert [line.split()[0] for line in text.split("models:\n")[1].splitlines()] == names


def test_predict_prints_a_header_only_on_a_terminal(digit_run, digits, cli, monkeypatch):
    Image.fromarray(digits.test_images[0, ..., 0]).save("digit.png")
    piped = cli("predict", digit_run, "digit.png")[1]
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert cli("predict", digit_run, "digit.png")[1] == f"file\tlabel\tconfidence\n{piped}"
    assert piped.startswith("digit.png\t")
