"""One graph with labelled nodes."""
