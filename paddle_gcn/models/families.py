"""The names by which a stored architecture refers to layers. They never change."""

from typing import Any

from ..layers.gcn import GCNLayer

LAYERS: dict[str, Any] = {
    "gcn": GCNLayer,
}
