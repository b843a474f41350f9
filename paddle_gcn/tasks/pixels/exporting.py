"""What an export of a run of pixels takes and gives."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...runs.tensor_form import Exportable, Input, graph_inputs
from .data import SceneData

if TYPE_CHECKING:
    from .task import Pixels


def exportable(task: Pixels) -> Exportable:
    network, spec, samples = task.network, task.config.architecture, []
    for shape in ((5, 3), (40, 37)):
        noise = np.random.default_rng(0).normal(size=(*shape, spec.num_bands))
        bands = network.mean.numpy() + network.std.numpy() * noise
        samples.append(SceneData("sample", bands, np.ones(shape), objective="regression"))
    meaning = "the bands of each pixel that has data, not scaled"
    inputs = {"x": Input([None, spec.num_bands], "float32", meaning)}
    if spec.choice.context:
        inputs = graph_inputs(spec.num_bands, {"positions": 2}, meaning)
    about = {"band_names": task.config.band_names, "spreading": "not included"}
    legend = task.config.legend and {"class_values": task.config.legend.values}
    return Exportable(inputs, samples, about | (legend or {}))
