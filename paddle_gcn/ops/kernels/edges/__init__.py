"""Sums, maxima and softmaxes along edges, and the search for nearest neighbours."""
