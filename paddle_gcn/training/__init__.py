"""Training through `paddle.Model`, and the run folder that it leaves."""
