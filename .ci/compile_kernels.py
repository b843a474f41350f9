"""Fill the kernel cache, so that the test workers need not each compile the same code."""

import importlib
import pkgutil

import numpy as np

from paddle_gcn.ops import kernels
from paddle_gcn.ops.kernels.runtime.compiling import Kernel

for dtype in map(np.dtype, ("float32", "float64")):
    for module in pkgutil.walk_packages(kernels.__path__, f"{kernels.__name__}."):
        for value in vars(importlib.import_module(module.name)).values():
            if isinstance(value, Kernel):
                value.compiled(dtype)
