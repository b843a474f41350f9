"""The raster reader, which image classification and semantic segmentation share."""

from .base import Raster, RasterRequest
from .formats import open_raster
from .values import fill_value

__all__ = ["Raster", "RasterRequest", "fill_value", "open_raster"]
