"""Node classification and regression on one graph."""
