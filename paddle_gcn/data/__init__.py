"""Readers of images, citation graphs, molecules and users' own files. None imports Paddle."""
