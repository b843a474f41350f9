import pytest
from helpers import ROOT, python


@pytest.mark.slow
def test_the_cases_of_a_second_device_pass_in_a_process_that_has_one(fake_device):
    """Paddle loads a device only as it starts."""
    cases = "tests/devices/on_the_device.py"
    report = python(
        "-m", "pytest", "-q", "-p", "no:cacheprovider", cases, env=fake_device, cwd=ROOT
    )
    assert "passed" in report.stdout and "skipped" not in report.stdout
