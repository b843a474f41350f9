"""The raster reader, which image classification and semantic segmentation share."""

from .base import Raster, Wanted
from .formats import open_raster
from .values import fill_value

__all__ = ["Raster", "Wanted", "fill_value", "open_raster"]
