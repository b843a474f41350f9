"""An adapter for each task. Nothing else in `runs` depends on the task."""

from typing import Any

from ..folder import Run
from ..records import Config, GraphConfig, ImageConfig, NodeConfig
from .base import Stored
from .graphs import StoredGraphs
from .images import StoredImages
from .nodes import StoredNodes
from .regions import StoredRegions

_ADAPTERS: dict[type, Any] = {
    ImageConfig: StoredImages,
    NodeConfig: StoredNodes,
    GraphConfig: StoredGraphs,
}


def adapter(run: Run, config: Config, own: Any = None) -> Stored:
    if isinstance(config, ImageConfig) and config.architecture.has_regions:
        return StoredRegions(run, config, own)
    return _ADAPTERS[type(config)](run, config, own)
