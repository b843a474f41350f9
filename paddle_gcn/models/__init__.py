"""Classifiers of images, nodes and graphs."""
