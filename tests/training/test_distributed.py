import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, close, parameters, toy_images, write_club, write_molecules

import paddle_gcn as pg

pytestmark = pytest.mark.slow

# Paddle's rendezvous store listens on every interface, so give it none but loopback.
LOOPBACK_ONLY = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


@pytest.fixture
def launched(monkeypatch):
    if not shutil.which("unshare") or subprocess.run([*LOOPBACK_ONLY, "true"]).returncode:
        pytest.skip("needs `unshare -rn` and `ip`, to stay on loopback")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    launch = ["-m", "paddle.distributed.launch", "--nproc_per_node=2", "--host=127.0.0.1"]

    def run(*words):
        command = [*LOOPBACK_ONLY, sys.executable, *launch, *words]
        done = subprocess.run(command, capture_output=True, text=True, timeout=240)
        assert done.returncode == 0, done.stdout[-3000:]

    return run


def test_two_processes_train_as_one(cli, no_figures, launched):
    data = toy_images(63)  # 39 to train on, so that the last batch has a single example.
    np.savez("set.npz", x=data.train_images, y=data.train_labels)
    words = ["--dataset=set.npz", "--epochs=3", "--batch-size=19", "--dropout=0", "--augment"]
    words.append("--model=gcn")  # Batch normalization would see only each process's share.
    launched(ROOT / "scripts/train_mnist.py", *words)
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


OWN = """
import sys, numpy as np, paddle, paddle_gcn as pg
from paddle_gcn.runs import figures

class Network(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.layer, self.norm = pg.GINLayer(None, 3, 2), paddle.nn.BatchNorm1D(2)

    def forward(self, x, graph):
        return pg.readout(self.norm(self.layer(x, graph=graph)), graph)

figures.draw_run = lambda *_: []
networks = []
build = lambda: networks.append(Network()) or networks[-1]
metrics = pg.train_graphs(pg.load_graphs("RINGS"), "run", model=build, folds=2, epochs=2)
np.save(f"mean{paddle.distributed.get_rank()}", networks[2].norm._mean.numpy())
pg.train_nodes(pg.load_nodes("club"), "nodes", epochs=2)
"""


def test_two_processes_share_an_own_networks_statistics(launched):
    write_molecules(Path("RINGS")), write_club(Path("club")), Path("own.py").write_text(OWN)
    launched("own.py")
    close(np.load("mean0.npy"), np.load("mean1.npy"))
    assert np.load("mean0.npy").any() and len(pg.predict("nodes", "club")) == 34
