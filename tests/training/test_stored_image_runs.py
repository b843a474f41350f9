"""Stored runs whose data would be read otherwise today keep their own rules.

`ten_bits` is of format 2, with 10-bit pictures and a validation folder that it did not read. The
others are of format 3: a GB 18030 table with a column of splits that it did not obey, and a list
whose tags kept their brackets, with one file twice.
"""

import json
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, close

import paddle_gcn as pg

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture(params=["ten_bits", "gb18030", "bracketed_tags"])
def expected(request):
    shutil.copytree(ROOT / "tests/fixtures/image_runs" / request.param, ".", dirs_exist_ok=True)
    for path in Path().glob("*/config.json"):  # A run stores the whole path of its data.
        config = json.loads(path.read_bytes())
        path.write_text(
            json.dumps(config | {"data_source": str(Path(config["data_source"]).resolve())})
        )
    return json.loads(Path("expected.json").read_bytes())


def loaded(expected):
    encoding = {"encoding": "gb18030"} if expected["dataset"].endswith(".csv") else {}
    return pg.load_images(expected["dataset"], **expected["options"], **encoding)


def confidences(predictions):
    return [
        list(each.get("confidences", {}).values()) or each["confidence"] for each in predictions
    ]


def assert_predicts(run, expected, tolerance):
    found = pg.predict(run, expected["new"])
    close(confidences(found), confidences(expected["predictions"]), tolerance)


def test_it_predicts_and_evaluates_as_it_did(expected):
    assert_predicts("run", expected, 1e-5)
    stored = json.loads(Path("run/metrics.json").read_bytes())
    score = "f1" if "objective" in expected["options"] else "accuracy"
    for dataset in (None, loaded(expected)):
        assert pg.evaluate("run", dataset)[score] == pytest.approx(stored[f"test_{score}"])


@pytest.mark.parametrize("is_loaded", [False, True])
def test_it_resumes(expected, is_loaded):
    data = loaded(expected) if is_loaded else expected["dataset"]
    pg.train_images(data, "stopped", resume=True, progress=False)
    assert_predicts("stopped", expected, 1e-3)
