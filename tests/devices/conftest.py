"""A second device to run on, built from the fake device that Paddle ships for its own tests."""

import os
import shutil
import subprocess
from pathlib import Path

import paddle
import pytest

PLUGIN = """
#include <cstring>
#include <string>
#include <vector>
#include "fake.h"
void InitPlugin(CustomRuntimeParams *params) { InitFakeCPUDevice(params); }
"""


@pytest.fixture(scope="session")
def fake_device(tmp_path_factory):
    """The environment of a process that has the device "FakeCPU"."""
    include = Path(paddle.sysconfig.get_include())
    header = include / "paddle/phi/backends/custom/fake_cpu_device.h"
    if not (shutil.which("g++") and header.exists()):
        pytest.skip("the fake device needs g++ and Paddle's headers")
    folder = tmp_path_factory.mktemp("device")
    roomy = header.read_text().replace("1024 * 1024UL", "1UL << 34")
    (folder / "fake.h").write_text(roomy.replace('{"fake_cpu_device_pass"}', "{}"))
    (folder / "plugin.cc").write_text(PLUGIN)
    command = ["g++", "-shared", "-fPIC", "-w", f"-I{include}", "plugin.cc", "-o", "libfake.so"]
    subprocess.run(command, cwd=folder, check=True)
    return os.environ | {"CUSTOM_DEVICE_ROOT": str(folder), "FLAGS_use_stride_kernel": "0"}
