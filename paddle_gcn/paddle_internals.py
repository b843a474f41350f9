"""The only file that knows Paddle's private names. Any release of Paddle may change them.

Each is looked up once, and bound to a name of ours, so that a call costs nothing more. If one is
gone or gives a wrong answer, a fallback is used, and layers take the portable path.
"""

import contextlib
import functools
import importlib
import logging
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import paddle
from paddle import Tensor

_CPU = paddle.CPUPlace()
_SOT_CONFIG = "jit.sot.utils.paddle_api_config"
_PROBE = np.array([[1, 2]], np.float32)

changed_names: list[str] = []


def _find(path: str) -> Any:
    """What `paddle.<path>` names. Paddle does not import all of its modules by itself."""
    found = paddle
    for name in path.split("."):
        if not hasattr(found, name):
            importlib.import_module(f"{found.__name__}.{name}")
        found = getattr(found, name)
    return found


def _private(path: str, fallback: object = None, works: Callable[[Any], Any] | None = None) -> Any:
    """`paddle.<path>` if it exists and `works`, and otherwise the fallback."""
    try:
        found = _find(path)
        # While Paddle traces a network, a test call would add its operators to that network.
        if found is not None and (works is None or not paddle.in_dynamic_mode() or works(found)):
            return found
    except Exception:  # A changed function can raise anything.
        pass
    changed_names.append(f"paddle.{path}")
    return fallback


def _probe() -> Tensor:
    return paddle.to_tensor(_PROBE, place=_CPU)


def _do_nothing(_: object) -> None:
    return None


# Operators for eager mode, without the Python checks of their public forms.

full: Callable[[list[int], float, Any, Any], Tensor] = _private(
    "_C_ops.full",
    lambda shape, value, dtype, place: paddle.full(shape, value, dtype, device=place),
    lambda full: full([1], 2.0, paddle.float32, _CPU).tolist() == [2],
)
squeeze: Callable[[Tensor, list[int]], Tensor] = _private(
    "_C_ops.squeeze", paddle.squeeze, lambda squeeze: squeeze(_probe(), [0]).tolist() == [1, 2]
)
unsqueeze: Callable[[Tensor, list[int]], Tensor] = _private(
    "_C_ops.unsqueeze",
    paddle.unsqueeze,
    lambda unsqueeze: unsqueeze(_probe(), [0]).tolist() == [[[1, 2]]],
)


# Mixed precision. Paddle's public `is_autocast_enabled` takes several times as long.

_AMP_OFF = _private("base.core.AmpLevel.O0")
_amp_state = _private(
    "base.core._get_amp_attrs",
    works=lambda state: isinstance(state()._amp_level, type(_AMP_OFF)),
)


def _is_autocast() -> bool:
    return bool(_amp_state()._amp_level != _AMP_OFF)


_knows_amp = _amp_state is not None and _AMP_OFF is not None
is_autocast: Callable[[], bool] = _is_autocast if _knows_amp else paddle.is_autocast_enabled


_auxiliary_variable = _private(
    "optimizer.Optimizer._get_auxiliary_var", lambda optimizer, name: None
)


def is_asked_to_skip(optimizer: paddle.optimizer.Optimizer) -> bool:
    """Whether a `GradScaler` has found that the gradients of this step overflowed."""
    return bool(_auxiliary_variable(optimizer, "found_inf"))


# What ties the tuned kernels into autograd. The portable path needs no fallback for these.


def _shares_memory(storage_of: Callable[[Tensor], Any]) -> bool:
    tensor = _probe()
    array = _PROBE.copy()
    storage_of(tensor).set(array, _CPU, True)
    array += 1
    return bool(tensor.tolist() == [[2, 3]])


_storage_of = _private("Tensor.get_tensor", works=_shares_memory)
_to_capsule = _private("base.core.DenseTensor._to_dlpack")
_blanks: list[Tensor] = []
VIEWS_FLAG = "FLAGS_use_stride_kernel"
flags = _private("base.core.globals", dict, lambda read: read()[VIEWS_FLAG] in (0, 1))()
view: Callable[[Tensor, list[int]], Tensor] = _private(
    "_C_ops.view_shape",
    works=lambda view: not flags[VIEWS_FLAG] or view(_probe(), [2]).tolist() == [1, 2],
)
add_gradient_hook: Callable[[Tensor, Callable[[Tensor], None]], Any] = _private(
    "Tensor._register_grad_hook"
)
# Calls a function once, at the end of the backward pass that is running.
after_backward: Callable[[Callable[[], Any]], Any] = _private(
    "base.core.eager._add_backward_final_hook"
)


def to_tensor(array: np.ndarray) -> Tensor:
    """A tensor on the array's own memory, in a third of the time of `paddle.from_dlpack`."""
    tensor = _blank()
    _storage_of(tensor).set(np.ascontiguousarray(array), _CPU, True)  # True: without a copy.
    return tensor


class _Exported:
    """Hands NumPy a tensor's memory, without the Python checks of `Tensor.__dlpack__`."""

    def __init__(self, tensor: Tensor) -> None:
        self._storage = _storage_of(tensor)

    def __dlpack__(self, **_: object) -> Any:
        return _to_capsule(self._storage)


def view_of(tensor: Tensor) -> np.ndarray:
    """An array on a CPU tensor's own memory, which it keeps alive."""
    return np.from_dlpack(_Exported(tensor))


def _blank() -> Tensor:
    """A spare tensor. They are made in bulk, since one made right after a kernel is 10× slower."""
    try:
        return _blanks.pop()
    except IndexError:
        first = Tensor(np.zeros(1, np.float32), place=_CPU)
        _blanks.extend([first.clone() for _ in range(128)])
        return first


# What keeps `to_static` from translating our Python. Without these, it needs `full_graph=True`.

# Sets the bytecode translator of `to_static`, or None, and returns the previous one.
set_translator: Callable[[Any], Any] = _private("base.core.set_eval_frame", _do_nothing)
leave_function_untranslated: Callable[[Any], None] = _private(
    f"{_SOT_CONFIG}.add_break_graph_function", _do_nothing
)
leave_layer_untranslated: Callable[[type], None] = _private(
    f"{_SOT_CONFIG}.add_break_graph_layer_class", _do_nothing
)


_tracer_guard = _private("base.framework._dygraph_guard")


@contextlib.contextmanager
def in_static_mode() -> Iterator[None]:
    """`paddle.enable_static` is only the fallback, since it resets `no_grad` and `auto_cast`."""
    if _tracer_guard is not None:
        with _tracer_guard(None):
            yield
        return
    paddle.enable_static()
    try:
        yield
    finally:
        paddle.disable_static()


# What layers hold.

PARAMETERS = "_parameters"  # The key of a layer's own parameters in `vars(layer)`.


def _holds_parameters() -> bool:
    with paddle.utils.unique_name.guard():  # Users' layers keep the names that they would have.
        return isinstance(vars(paddle.nn.Layer()).get(PARAMETERS), dict)


if not _holds_parameters():
    changed_names.append(f"paddle.nn.Layer.{PARAMETERS}")


def has_hooks(layer: paddle.nn.Layer) -> bool:
    """Whether a call runs more than `forward`. True if Paddle no longer shows it."""
    held = vars(layer)
    return bool(held.get("_forward_pre_hooks", True) or held.get("_forward_post_hooks", True))


def last_axis_statistics(norm: paddle.nn.Layer) -> tuple[Tensor, Tensor, float] | None:
    """The running mean, the running variance and ε of a BatchNorm whose channels come last.

    None if its channels come first, or if Paddle no longer keeps these under their names.
    """
    try:
        if norm._data_format[1] == "C":
            return None
        return norm._mean, norm._variance, norm._epsilon
    except AttributeError:
        _warn_once("the attributes of BatchNorm", "A BatchNorm is exported as it is")
        return None


@functools.cache
def _warn_once(names: str, effect: str) -> None:
    logging.getLogger("paddle_gcn").warning(
        f"paddle_gcn: Paddle {paddle.__version__} has changed private names that this version "
        f"uses: {names}. {effect}. Upgrade paddle_gcn, or install an earlier Paddle"
    )


if changed_names:
    _warn_once(
        ", ".join(changed_names),
        "Layers take the portable path, which is slower on a CPU, and to_static may need "
        "full_graph=True",
    )


def parameters_of(optimizer: paddle.optimizer.Optimizer) -> list[Any]:
    """The parameters that a Paddle optimizer updates, or an empty list if it does not show them."""
    listed = getattr(optimizer, "_parameter_list", None) or []
    groups = [each["params"] if isinstance(each, dict) else [each] for each in listed]
    return [parameter for group in groups for parameter in group]
