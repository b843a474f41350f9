import os
from pathlib import Path

import matplotlib
import numpy as np
import paddle
import pytest
import threadpoolctl
from hypothesis import settings

import paddle_gcn as pg
from paddle_gcn.ops.kernels.runtime.compiling import Kernel

# Only tests that ask for the real data may find it. The second name reaches xdist's workers.
if "PADDLE_GCN_DATA" in os.environ:
    os.environ["TESTS_REAL_DATA"] = os.environ.pop("PADDLE_GCN_DATA")
REAL_DATA = os.environ.get("TESTS_REAL_DATA")
os.environ["PADDLE_GCN_OFFLINE"] = "1"
Kernel.checks_types = True
matplotlib.use("agg")
threadpoolctl.threadpool_limits(1)
settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """A working folder, home and cache of the test's own, and a fixed seed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLCONFIGDIR", matplotlib.get_cachedir())
    for name in ("HOME", "USERPROFILE"):  # Windows reads the second.
        monkeypatch.setenv(name, str(tmp_path / "home"))
    for name in ("XDG_CACHE_HOME", "PADDLE_GCN_CACHE"):
        monkeypatch.setenv(name, str(tmp_path / "cache"))
    paddle.seed(0)
    yield
    from matplotlib import pyplot

    pyplot.close("all")


@pytest.fixture
def real_data():
    if REAL_DATA is None:
        pytest.skip("set PADDLE_GCN_DATA to a folder with mnist, cora and MUTAG")
    return Path(REAL_DATA)


@pytest.fixture
def float64():
    paddle.set_default_dtype("float64")
    yield
    paddle.set_default_dtype("float32")


@pytest.fixture(params=["tuned", "portable"])
def path(request):
    if request.param == "tuned":
        yield
    else:
        with pg.portable():
            yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def digits():
    return pg.load_images("mnist-5k")


@pytest.fixture(scope="session")
def digit_run(tmp_path_factory, digits):
    """A short run of the default model on the sample. Tests must not change it."""
    out = tmp_path_factory.mktemp("digits") / "run"
    pg.train_images(digits, out, epochs=6, progress=False)
    return out


@pytest.fixture
def cli(capsys):
    """Runs a command line in this process, and returns its status, stdout and stderr."""
    import signal

    from paddle_gcn.cli import main

    def run(*words):
        capsys.readouterr()
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler or signal.SIG_DFL)


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes longer than a tiny training."""
    monkeypatch.setattr("paddle_gcn.runs.figures.draw_run", lambda stored, metrics: [])
