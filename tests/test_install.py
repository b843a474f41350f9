import configparser
import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import ROOT, python

import paddle_gcn as pg
from paddle_gcn import extras


def test_the_lines_for_a_gpu_install_everything_but_paddle():
    (setup := configparser.ConfigParser()).read(ROOT / "setup.cfg")
    required = setup["options"]["install_requires"].split("\n")
    required = [line for line in required if line and "sys_platform" not in line]
    block = (ROOT / "docs/install.md").read_text("utf-8").partition("pip install --no-deps .\n")[2]
    named = set(shlex.split(block.partition("```")[0])) - {"pip", "install"}
    assert named == {each for each in required if not each.startswith("paddlepaddle")}


def test_two_paddles_are_reported_with_the_repair():
    code = "import paddle_gcn as pg; pg.GCNLayer"
    Path("paddlepaddle_gpu-3.3.1.dist-info").mkdir()
    Path("paddlepaddle_gpu-3.3.1.dist-info/METADATA").write_text("Name: paddlepaddle-gpu\n")
    assert "pip uninstall" in python("-c", code).stderr


def test_one_paddle_is_not_reported(caplog):
    extras.warn_of_two_paddles()
    assert not caplog.records


def test_the_onnx_error_names_the_real_limit(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    limits = ("win32", (3, 11), "Windows"), ("linux", (3, 13), "3.13")
    for platform, version, cause in (*limits, ("linux", (3, 12), "pip install")):
        with monkeypatch.context() as patch, pytest.raises(ValueError, match=cause):
            patch.setattr(extras, "sys", SimpleNamespace(platform=platform, version_info=version))
            extras.require_extra("onnx", "paddle2onnx")


def test_a_console_that_cannot_print_a_path_loses_no_result(digit_run):
    shutil.copytree(digit_run, "运行")
    words = "-m", "paddle_gcn", "compare", "运行"
    assert r"\u8fd0" in python(*words, env=os.environ | {"PYTHONIOENCODING": "cp1252"}).stdout


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
def test_make_refuses_another_python_before_it_makes_anything():
    for file in ("Makefile", "setup.cfg"):
        shutil.copy(ROOT / file, file)
    Path("sitecustomize.py").write_text("import sys; sys.version_info = (3, 14, 0)")
    command, variables = ["make", f"PYTHON={sys.executable}"], os.environ | {"PYTHONPATH": "."}
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert done.returncode and "this is 3.14" in done.stderr and not Path(".venv").exists()


@pytest.mark.slow
def test_mypy_catches_a_misspelt_name_or_activation():
    from mypy import api

    lines = ["import paddle_gcn as pg", "pg.GCNlayer", "pg.GCNLayer(None, 1, 2, activation='rleu')"]
    Path("user.py").write_text("\n".join([*lines, "pg.GCNLayer(None, 1, 2, activation='relu')"]))
    Path("mypy.ini").write_text(
        f"[mypy]\nmypy_path = {ROOT}\nfollow_imports = silent\n"
        "[mypy-paddle.*,numba.*,matplotlib.*,skimage.*]\nfollow_imports = skip\n"
    )
    assert re.findall(r"user.py:(\d): error", api.run(["user.py"])[0]) == ["2", "3"]


PUBLIC = [getattr(module, name) for module in (pg, pg.plotting) for name in module.__all__]


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__name__)
def test_a_public_name_lists_its_arguments_and_has_an_example(public):
    text = inspect.getdoc(public)
    listed = re.findall(r"\w+", " ".join(re.findall(r"^    ([\w, ]+):", text, re.MULTILINE)))
    assert set(inspect.signature(public).parameters) - {"self"} == set(listed) and ">>>" in text
