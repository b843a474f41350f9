"""Reads a graph with labelled nodes: from two tables, or from the Planetoid files."""
