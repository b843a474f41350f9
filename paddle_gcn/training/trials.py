"""Several trainings of one model, over seeds or folds, stored as one run."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import paddle

from ..presets import Recipe
from .callbacks import History
from .fit import kept_epoch
from .run import MODEL, Run, weights_of
from .scores import confusion_matrix


@dataclass
class Trial:
    network: paddle.nn.Layer
    history: History
    recipe: Recipe
    seed: int
    test_labels: np.ndarray
    test_predicted: np.ndarray

    def scores(self) -> dict[str, Any]:
        epoch, right = (
            kept_epoch(self.history, self.recipe),
            self.test_labels == self.test_predicted,
        )
        return {
            "seed": self.seed,
            "epoch": epoch["epoch"],
            "validation_accuracy": epoch["validation_accuracy"],
            "test_accuracy": float(right.mean()) if len(right) else None,
        }


def best_trial(trials: list[Trial]) -> Trial:
    return max(trials, key=lambda trial: trial.scores()["validation_accuracy"])


def store_trials(run: Run, trials: list[Trial], config: dict[str, Any]) -> dict[str, Any]:
    """Start the run with the network that validated best, and return the metrics of all."""
    best, scores = best_trial(trials), [trial.scores() for trial in trials]
    run.start(config | {"architecture": best.network._architecture, "recipe": asdict(best.recipe)})
    run.write_arrays(MODEL, weights_of(best.network))
    tested = [each["test_accuracy"] for each in scores if each["test_accuracy"] is not None]
    classes = len(config["class_names"])
    tables = [confusion_matrix(t.test_labels, t.test_predicted, classes) for t in trials]
    return {
        "dataset": config["dataset"],
        "model": config["model"],
        "test_accuracy": float(np.mean(tested)) if tested else None,
        "test_std": float(np.std(tested, ddof=1)) if len(tested) > 1 else None,
        "validation_accuracy": float(np.mean([each["validation_accuracy"] for each in scores])),
        "train_seconds": sum(epoch["seconds"] for trial in trials for epoch in trial.history),
        "parameters": sum(int(p.size) for p in best.network.parameters() if not p.stop_gradient),
        "trials": scores,
        "history": best.history,
        "confusion": np.sum(tables, axis=0).tolist(),
    }
