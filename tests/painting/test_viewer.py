"""Run `in_viewer.py` on a virtual screen, in a process of its own, so that no other test has Qt."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("napari"), reason="needs the napari extra")
@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs Xvfb")
def test_the_plugin_in_a_real_viewer():
    tests = Path(__file__).with_name("in_viewer.py")
    screen = ["xvfb-run", "-a", "-s", "-screen 0 1400x900x24", "env", "QT_QPA_PLATFORM=xcb"]
    command = [*screen, sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", tests]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
