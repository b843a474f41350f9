"""A network's weights and statistics as plain arrays."""

import paddle

from .folder import Arrays


def weights_of(network: paddle.nn.Layer) -> Arrays:
    return {name: tensor.numpy() for name, tensor in network.state_dict().items()}


def misfits(network: paddle.nn.Layer, arrays: Arrays) -> list[str]:
    """The names that only one of the two has, or that differ in shape."""
    ours = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    theirs = {name: array.shape for name, array in arrays.items()}
    return [name for name in ours | theirs if ours.get(name) != theirs.get(name)]


def load_weights(network: paddle.nn.Layer, arrays: Arrays, problem: str) -> None:
    """Unlike `set_state_dict`, which warns and goes on, refuse weights that do not fit."""
    if wrong := misfits(network, arrays):
        raise ValueError(f"{problem}: the weight {wrong[0]} is missing, extra or of another shape")
    for name, tensor in network.state_dict().items():
        tensor.set_value(paddle.to_tensor(arrays[name], dtype=tensor.dtype))
