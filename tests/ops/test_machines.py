"""Other CPUs, and containers."""

import importlib.util
import os
import shutil

import pytest
from helpers import ROOT, python

from paddle_gcn.ops.kernels.runtime import compiling
from paddle_gcn.ops.kernels.runtime.simd import WIDEST

OTHER_WIDTH = """
import sys, pytest
from llvmlite import binding
# Numba reads the features by flatten(), so it still compiles for this CPU.
binding.FeatureMap.get = lambda features, name: not dict.get(features, name)
from paddle_gcn.ops.kernels.runtime import simd
del binding.FeatureMap.get
print("width", simd.WIDEST)
sys.exit(pytest.main(sys.argv[1:]))
"""


@pytest.mark.slow
def test_the_kernels_at_the_vector_width_that_this_cpu_does_not_choose():
    """That of AVX2 or of AVX-512. LLVM splits a vector that is too wide."""
    files = [f"tests/ops/test_{name}.py" for name in ("kernels", "wide_shapes", "normalise")]
    words = "-q", "-p", "no:cacheprovider", "-k", "not cache", *files
    assert f"width {24 - WIDEST}" in python("-c", OTHER_WIDTH, *words, cwd=ROOT).stdout


IN_A_CONTAINER = """
import builtins, io, os
exists, real = os.path.exists, builtins.open
os.cpu_count, os.sched_getaffinity = lambda: 64, lambda _: set(range(64))
os.path.exists = lambda path: path == "/sys/fs/cgroup/cpu.max" or exists(path)
builtins.open = lambda path, *a, **k: (
    io.StringIO("300000 100000") if path == "/sys/fs/cgroup/cpu.max" else real(path, *a, **k)
)
import paddle_gcn.ops.kernels.runtime.threads as threads
print(threads.get_num_threads())
"""


@pytest.mark.parametrize(("variables", "count"), [({}, 3), ({"NUMBA_NUM_THREADS": "5"}, 5)])
def test_the_default_threads_follow_the_cpu_quota(variables, count):
    plain = {name: value for name, value in os.environ.items() if name != "NUMBA_NUM_THREADS"}
    assert python("-c", IN_A_CONTAINER, env=plain | variables).stdout == f"{count}\n"


def test_a_change_in_any_folder_of_kernels_makes_them_compile_again():
    shutil.copytree(ROOT / "paddle_gcn", "paddle_gcn", ignore=shutil.ignore_patterns("__pycache__"))
    spec = importlib.util.spec_from_file_location(
        compiling.__name__, "paddle_gcn/ops/kernels/runtime/compiling.py"
    )
    copy = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(copy)
    digests = [copy._source_digest.__wrapped__()]
    for file in ("conv/wide.py", "edges/sums.py"):
        with open(f"paddle_gcn/ops/kernels/{file}", "a", encoding="utf-8") as source:
            source.write("# changed\n")
        digests.append(copy._source_digest.__wrapped__())
    assert len(set(digests)) == 3
