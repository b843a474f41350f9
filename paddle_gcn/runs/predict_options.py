"""The options of `predict`, besides its inputs."""

from dataclasses import dataclass, fields
from numbers import Real

from ..checks import PathLike, require_count

# The options that depend on the objective as well as on the task, and what each needs.
OBJECTIVE_NEEDS = {
    "top_classes": "a run that predicts classes or labels",
    "threshold": "a multi-label run",
}


@dataclass(frozen=True, kw_only=True)
class PredictOptions:
    """`predict` documents them. Each task and each objective names those that it takes."""

    top_classes: int | None = None
    threshold: float | None = None
    out: PathLike | None = None
    probabilities: PathLike | None = None
    confidence: PathLike | None = None
    overwrite: bool = False
    digits: bool = False
    save_inputs: PathLike | None = None
    save_answers: PathLike | None = None

    def __post_init__(self) -> None:
        if self.top_classes is not None:
            require_count("top_classes=", self.top_classes)
        threshold = self.threshold
        is_probability = isinstance(threshold, Real) and 0 < threshold < 1
        if threshold is not None and not is_probability:
            raise ValueError(f"threshold= must be a number above 0 and below 1, got {threshold!r}")

    def given(self) -> list[str]:
        """The names of those that differ from their defaults."""
        return [field.name for field in fields(self) if getattr(self, field.name) != field.default]
