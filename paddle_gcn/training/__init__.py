"""One training pipeline, and an adapter for each task."""
