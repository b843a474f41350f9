"""No module of the package imports itself through others, even from inside a function."""

import ast
import graphlib
import importlib.util

import pytest
from helpers import ROOT, python


def executed_nodes(node):
    """All of a syntax tree but the bodies of `if TYPE_CHECKING:`, which never run."""
    yield node
    is_for_types = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
    for child in node.orelse if is_for_types else ast.iter_child_nodes(node):
        yield from executed_nodes(child)


def imported_modules(path, package, modules):
    for node in executed_nodes(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                submodule = f"{parent}.{alias.name}"
                yield submodule if submodule in modules else parent


def import_order(folder):
    """Each module after those that it imports. Raises a `CycleError` that names any cycle."""
    modules = {}
    for path in folder.rglob("*.py"):
        parts = path.relative_to(folder.parent).with_suffix("").parts
        modules[".".join(parts).removesuffix(".__init__")] = path, ".".join(parts[:-1])
    imports = {name: set(imported_modules(*modules[name], modules)) for name in modules}
    return list(graphlib.TopologicalSorter(imports).static_order())


def test_no_two_modules_import_each_other():
    order = import_order(ROOT / "paddle_gcn")
    assert order.index("paddle_gcn.graph.traced") < order.index("paddle_gcn.graph.graph")


@pytest.mark.parametrize("lazy", ["from . import a", "from toy.a import x", "import toy.a"])
def test_a_lazy_import_closes_a_cycle(lazy, tmp_path):
    folder = tmp_path / "toy"
    folder.mkdir()
    (folder / "a.py").write_text("from .b import f")
    (folder / "b.py").write_text("from . import c")
    (folder / "c.py").write_text(f"def f():\n    {lazy}")
    with pytest.raises(graphlib.CycleError):
        import_order(folder)


def test_a_graph_loads_without_paddle():
    code = "import sys, paddle_gcn as pg; pg.grid_graph(2, 2).with_self_loops().normalized();"
    assert python("-c", code + "print('paddle' in sys.modules)").stdout == "False\n"
