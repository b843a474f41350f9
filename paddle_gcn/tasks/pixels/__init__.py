"""Semantic segmentation of scenes from sparse labels, such as polygons, scribbles or points."""
