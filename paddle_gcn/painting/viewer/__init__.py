"""The napari plugin. napari imports this file to find the manifest, so it stays empty."""
