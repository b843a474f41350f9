import os

import pytest
from helpers import ROOT, python


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="there is nothing to remove")
def test_a_layer_a_training_and_a_prediction_need_no_posix_name(tmp_path):
    """A cached kernel would hide a name that only compiling needs. cp1252 has no Chinese."""
    variables = {"NUMBA_CACHE_DIR": str(tmp_path / "kernels"), "PYTHONIOENCODING": "cp1252"}
    script = ROOT / "tests/ops/without_posix.py"
    done = python(script, cwd=tmp_path, env=os.environ | variables, encoding="cp1252")
    assert "\\u4e0b" in done.stdout
