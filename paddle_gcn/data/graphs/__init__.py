"""Sets of labelled graphs."""
