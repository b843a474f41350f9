"""Classifiers of images, nodes and graphs, and their presets."""
