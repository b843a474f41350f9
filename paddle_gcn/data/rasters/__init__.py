"""The raster reader that pictures and scenes share."""
