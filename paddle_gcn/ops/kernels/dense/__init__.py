"""Matrix products, activations and batch norm, which need no graph."""
