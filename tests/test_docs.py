"""Run the examples in the docstrings, the README, the docs and the notebooks."""

import doctest
import importlib
import json
import re
import runpy
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import paddle
import pytest
from helpers import ROOT, redrawn, write_club, write_molecules

import paddle_gcn as pg

PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])
WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in ROOT.glob("paddle_gcn/**/*.py")
    if ">>> " in path.read_text("utf-8")
)


@pytest.fixture
def users_files(digits, rng):
    """The files and folders that examples speak of."""
    redrawn(digits.test_images[digits.test_labels == 7][1], rng).save("seven.png")
    write_club(Path("my_graph"))
    write_molecules(Path("my_molecules"))


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_docstring_examples(name, users_files, digit_run):
    metrics = json.loads((digit_run / "metrics.json").read_text())
    names = {"pg": pg, "paddle": paddle, "np": np, "run": digit_run, "metrics": metrics}
    result = doctest.testmod(importlib.import_module(name), extraglobs=names)
    assert result.attempted and not result.failed


@pytest.mark.parametrize(
    "page", [p for p in PAGES if b"```python" in p.read_bytes()], ids=lambda p: p.name
)
def test_a_pages_examples_run_in_order(page, users_files):
    blocks = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    Path("page.py").write_text("\n".join(blocks), "utf-8")  # jit.save reads the source.
    runpy.run_path("page.py", run_name="__main__")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.slow
@pytest.mark.parametrize("file", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda file: file.stem)
def test_a_notebook_is_stored_with_its_figures_and_runs(file, monkeypatch):
    def figures():
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
        return sum("image/png" in output.get("data", ()) for output in outputs)

    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")  # The other test worker has the other core.
    notebook = nbformat.read(file, as_version=4)
    stored = figures()
    nbclient.NotebookClient(notebook).execute()
    assert figures() == stored > 2
