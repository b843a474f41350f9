"""Paint labels, see the map and correct it. Only `viewer` needs napari, Qt or a screen."""
