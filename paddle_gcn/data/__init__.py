"""Code that the file readers of all tasks share. Nothing here imports Paddle."""
