"""The names by which a stored architecture refers to layers. They never change."""

from typing import Any

from ..layers.cheb import ChebLayer
from ..layers.compass import CompassLayer
from ..layers.gat import GATLayer
from ..layers.gated import GatedGCNLayer
from ..layers.gcn import GCNLayer
from ..layers.gin import GINLayer
from ..layers.gine import GINELayer
from ..layers.monet import MoNetLayer
from ..layers.polynomial import PolynomialLayer
from ..layers.sage import SAGELayer
from ..layers.spectral import SpectralLayer

LAYERS: dict[str, Any] = {
    "gcn": GCNLayer,
    "spectral": SpectralLayer,
    "polynomial": PolynomialLayer,
    "cheb": ChebLayer,
    "sage": SAGELayer,
    "gat": GATLayer,
    "monet": MoNetLayer,
    "gin": GINLayer,
    "gine": GINELayer,
    "compass": CompassLayer,
    "gated": GatedGCNLayer,
}
