"""The labels of a scene, from rasters or shapes."""
