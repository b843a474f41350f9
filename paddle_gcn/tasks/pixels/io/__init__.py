"""Reading scenes and writing maps."""
