"""Whole graphs, such as molecules."""
