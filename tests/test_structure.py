import ast
import importlib.util
import json
import re

import pytest
from helpers import ROOT, python
from test_import_cycles import executed_nodes

PACKAGE = ROOT / "paddle_gcn"
MAY_IMPORT = {
    "checks": "",
    "files": "",
    "extras": "",
    "notices": "",
    "specs": "",
    "flags": "specs",
    "paddle_internals": "",
    "graph": "",
    "data": "graph notices files extras",
    "ops": "graph extras",
    "layers": "ops graph",
    "plotting": "layers graph",
    "objectives": "data specs notices",
    "reports": "objectives plotting notices",
    "runs": "reports objectives plotting layers ops data graph specs notices extras files "
    "__version__",
    "training": "runs reports objectives ops data specs notices extras files flags",
    "tasks": "training runs reports objectives plotting layers ops data graph specs notices "
    "extras files flags",
    "using": "tasks runs data notices",
    "painting": "tasks runs data notices files",
    "cli": "painting using tasks training runs reports objectives ops data specs notices extras "
    "files flags __version__",
}
ONLY_IN = {
    "matplotlib": {"plotting"},
    "numba": {"ops"},
    "pickle": {"tasks"},
    "paddle": {
        "ops",
        "layers",
        "plotting",
        "objectives",
        "runs",
        "training",
        "tasks",
        "painting",
        "cli",
        "paddle_internals",
    },
}


def imports(path, walk=ast.walk):
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from ([*module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("part", sorted({path.stem for path in PACKAGE.glob("[!_.]*")} - {"py"}))
def test_imports_run_one_way(part):
    for path in [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]:
        # A library that is imported only for type annotations is never loaded.
        for top, *_ in imports(path, walk=executed_nodes):
            is_traced = path.name == "traced.py" and top == "paddle"  # Loaded only in tracing.
            assert is_traced or part in ONLY_IN.get(top, [part]), path
        allowed = [part, "checks", "paddle_internals", *MAY_IMPORT[part].split()]
        for top, *rest in imports(path):
            if top == "paddle_gcn":
                assert rest[0] in allowed, path


def test_only_the_viewer_imports_napari_or_qt():
    toolkit = re.compile(r"napari|npe2|qtpy|magicgui|superqt|vispy|PyQt|PySide")
    viewer = PACKAGE / "painting" / "viewer"
    found = {path: list(imports(path)) for path in PACKAGE.glob("**/*.py")}
    direct = {path for path in found if any(toolkit.match(each[0]) for each in found[path])}
    assert {path.parent for path in direct} == {viewer}
    indirect = {path for path in found if any("viewer" in each for each in found[path])}
    assert {path for path in indirect if path.parent != viewer} == {PACKAGE / "cli" / "paint.py"}


def test_scripts_and_notebooks_use_public_names_only():
    texts = [path.read_text("utf-8") for path in ROOT.glob("scripts/**/*.py")]
    for path in ROOT.glob("notebooks/*.ipynb"):
        texts += ["".join(cell["source"]) for cell in json.loads(path.read_bytes())["cells"]]
    # After a quote, the dot begins a string, such as the end of a Paddle parameter's name.
    private = re.compile(r'(from|import) paddle_gcn\.(?!cli import main)|(?<!self)(?<!")\._[a-z]')
    assert [match[0] for text in texts if (match := private.search(text))] == []


UNCHANGED = """
import os, sys, warnings, matplotlib, numba, paddle, threadpoolctl
import scipy.linalg, scipy.sparse.linalg

def settings():
    threads = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
    return dict(os.environ), threads, dict(dict.items(matplotlib.rcParams))

before = settings()
import paddle_gcn as pg
pg.GCNLayer(pg.grid_graph(9, 9), 1, 2)(paddle.ones([81, 1]))
pg.plotting, pg.train_images
assert settings() == before and "matplotlib.pyplot" not in sys.modules
print("same")
"""


def test_the_library_changes_no_process_wide_setting():
    assert python("-c", UNCHANGED).stdout == "same\n"


def test_no_private_name_crosses_a_module():
    for path in PACKAGE.glob("**/*.py"):
        names = [parts[-1] for parts in imports(path) if parts[0] == "paddle_gcn"]
        assert [name for name in names if re.match("_[^_]", name)] == [], path


def test_the_library_does_not_speak_in_flags():
    paths = [path for path in PACKAGE.glob("**/*.py") if path.parent.name != "cli"]
    flag = re.compile(r"(?<![`\w-])--[a-z]{2}")
    assert [path for path in paths if flag.search(path.read_text("utf-8"))] == []


def test_reports_load_without_paddle_and_matplotlib():
    code = "import sys, paddle_gcn.reports as r, paddle_gcn.objectives as o;"
    code += "[r.report_named(name) for name in o.NAMES]; print(*sys.modules)"
    loaded = set(python("-c", code).stdout.split())
    assert "paddle_gcn.reports.multilabel" in loaded
    assert not {"paddle", "matplotlib"} & loaded


def test_the_layer_imports_no_reader():
    code = "import sys, paddle_gcn; paddle_gcn.GCNLayer; print(*sys.modules)"
    readers = {
        "pandas",
        "webencodings",
        "imagecodecs",
        "shapely",
        "rasterio",
        "pyogrio",
        "tifffile",
    }
    assert not readers & set(python("-c", code).stdout.split())
