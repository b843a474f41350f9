"""What the readers of all tasks share. None imports Paddle."""
