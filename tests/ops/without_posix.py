"""A layer, a training and a prediction, in a Python that lacks what Windows lacks.

Libraries choose their calls by the real platform, so the names go only after they have loaded.
"""

import ctypes
import mmap
import os
import signal
import sys
import time
from types import SimpleNamespace

import filelock  # noqa: F401
import joblib  # noqa: F401
import numpy as np
import paddle
import pooch  # noqa: F401
from llvmlite import binding
from PIL import Image

POSIX_ONLY = {
    os: """chown fchmod fchown fdatasync fork forkpty getegid geteuid getgid getloadavg getpgid
        getpriority getuid killpg lockf mkfifo nice pathconf posix_fadvise posix_fallocate pread
        pwrite register_at_fork sched_getaffinity sched_setaffinity sched_yield sendfile setsid
        statvfs sync sysconf uname wait O_CLOEXEC O_DIRECTORY O_NONBLOCK""",
    signal: """alarm pause pthread_kill pthread_sigmask setitimer siginterrupt SIGALRM SIGCHLD
        SIGHUP SIGKILL SIGPIPE SIGQUIT SIGUSR1 SIGUSR2""",
    mmap: "MADV_DONTNEED MAP_PRIVATE MAP_SHARED PROT_READ PROT_WRITE",
    time: "clock_gettime tzset",
}
# On Windows filelock has another backend. This one keeps the names that it needs.
whole_os = SimpleNamespace(**vars(os))
for name, module in list(sys.modules.items()):
    if name.startswith("filelock") and hasattr(module, "os"):
        module.os = whole_os
for module, names in POSIX_ONLY.items():
    for name in names.split():
        vars(module).pop(name, None)
for name in ("fcntl", "grp", "pwd", "resource", "termios"):
    sys.modules[name] = None  # An import of it now fails.

switch = ctypes.CDLL(None).getpid  # Like SwitchToThread, it takes nothing and returns an int.
ctypes.windll = SimpleNamespace(kernel32=SimpleNamespace(SwitchToThread=switch))

import paddle_gcn as pg  # noqa: E402
from paddle_gcn.cli import main  # noqa: E402

pg.set_num_threads(2)
graph = pg.grid_graph(100, 100)
layer = pg.GCNLayer(graph, 16, 16, activation=None)
x = paddle.rand([10_000, 16])
expected = graph.renormalized() @ x.numpy() @ layer.weight.numpy()
np.testing.assert_allclose(layer(x).numpy(), expected, atol=1e-5)
assert binding.address_of_symbol("paddle_gcn_yield") == ctypes.cast(switch, ctypes.c_void_p).value

rng = np.random.default_rng(0)
for label, name in enumerate(["上", "下"]):
    os.makedirs(f"data/{name}")
    for number in range(30):
        image = rng.integers(0, 90, (8, 8), np.uint8)
        image[4 * label : 4 * label + 4] += 150
        Image.fromarray(image).save(f"data/{name}/{number}.png")
assert main(["train", "--dataset=data", "--out=run", "--epochs=9", "--batch-size=8"]) == 0
assert main(["predict", "run", "data/下/0.png"]) == 0
assert [prediction["label"] for prediction in pg.predict("run", "data/下")] == ["下"] * 30
