import errno
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import python, refused, toy_images

import paddle_gcn as pg


def weights(run):
    return Path(run, "model.safetensors").read_bytes()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="forks after importing Paddle")
def test_a_run_killed_twenty_times_ends_with_the_same_weights():
    epochs_before_the_last_resume = int(python(Path(__file__).with_name("killed_run.py")).stdout)
    assert epochs_before_the_last_resume >= 10
    assert weights("broken") == weights("whole")
    assert sorted(os.listdir("broken")) == sorted(os.listdir("whole"))


def test_a_full_disk_leaves_the_last_checkpoint_whole(monkeypatch, no_figures):
    def train(out, data):
        return pg.train_images(data, out, epochs=4, resume=True, progress=False)

    def fsync(descriptor):
        if Path("run/checkpoint.safetensors").exists():
            os.ftruncate(descriptor, 100)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(OSError, match="cannot write .*checkpoint.*No space"):
            train("run", toy_images())
    assert sorted(os.listdir("run")) == [
        "checkpoint.safetensors",
        "config.json",
        "split.safetensors",
    ]
    with pytest.raises(ValueError, match="finish training with resume=True"):
        pg.load_model("run")
    with pytest.raises(ValueError, match="not the data that run began with"):
        train("run", toy_images(63))
    assert len(train("run", toy_images())["history"]) == 4
    train("whole", toy_images())
    assert weights("run") == weights("whole")


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_a_signal_ends_with_the_command_that_resumes(number, cli, no_figures):
    data = toy_images()
    np.savez("my set.npz", x=data.train_images, y=data.train_labels)
    words = ["train", "--dataset", "my set.npz", "--epochs=40", "--batch-size=2", "--image-size=6"]
    words.append("--model=gcn")
    with subprocess.Popen(
        [sys.executable, "-m", "paddle_gcn", *words, "--out", "my $run"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stderr if line.startswith("epoch 1/"))
        process.send_signal(number)
        (last,) = (line for line in process.stderr if not line.startswith("epoch"))
    assert process.returncode == 128 + number
    resume = shlex.split(last.split("to resume, run: ")[1])
    resume = resume[resume.index("train") :]
    refused(cli(*resume, "--epochs=3"), "began with epochs 40")
    assert cli(*resume)[0] == cli(*words, "--out=whole")[0] == 0
    assert weights("my $run") == weights("whole")
