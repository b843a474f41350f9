"""Interactive segmentation from scribbles. Only `viewer` needs napari, Qt or a screen."""
