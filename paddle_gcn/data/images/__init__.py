"""Labelled images, and the preparation of new pictures."""
