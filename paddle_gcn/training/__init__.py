"""The training pipeline that all tasks share.

`pipeline.train` prepares the run folder, a task's `Trainer` loops over the seeds or folds, and
`fit.fit` trains one network with `paddle.Model.fit`.
"""
