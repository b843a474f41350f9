"""Reads sets of graphs in the TU text format (Morris et al. 2020)."""
