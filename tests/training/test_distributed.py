import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, close, parameters, toy_images

import paddle_gcn as pg

# Paddle's rendezvous store listens on every interface, so give it none but loopback.
LOOPBACK_ONLY = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def test_two_processes_train_as_one(cli, no_figures, monkeypatch):
    if not shutil.which("unshare") or subprocess.run([*LOOPBACK_ONLY, "true"]).returncode:
        pytest.skip("needs `unshare -rn` and `ip`, to stay on loopback")
    data = toy_images(63)  # 39 to train on, so that the last batch has a single example.
    np.savez("set.npz", x=data.train_images, y=data.train_labels)
    words = ["--dataset=set.npz", "--epochs=3", "--batch-size=19", "--dropout=0", "--augment"]
    launch = ["-m", "paddle.distributed.launch", "--nproc_per_node=2", "--host=127.0.0.1"]
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    done = subprocess.run(
        [*LOOPBACK_ONLY, sys.executable, *launch, ROOT / "scripts/train_mnist.py", *words],
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stdout[-3000:]
    assert sum(log.read_text().count("Test accuracy") for log in Path("log").glob("worker*")) == 1
    (two,) = Path("runs").iterdir()

    assert cli("train", *words, "--out=one")[0] == 0
    for name, expected in parameters(pg.load_model("one")).items():
        close(parameters(pg.load_model(two))[name], expected, 1e-4)
    last = [
        json.loads(Path(run, "metrics.json").read_text())["history"][-1] for run in ("one", two)
    ]
    for key in ("train_loss", "train_accuracy", "validation_loss", "validation_accuracy"):
        close(last[1][key], last[0][key], 1e-4)
