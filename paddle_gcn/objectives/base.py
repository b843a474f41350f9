"""`Objective`, the interface for what is predicted, with defaults for `[n, K]` float targets."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from ..checks import as_array
from ..data.labels import Written
from ..data.reading import MAX_CLASSES
from ..data.tags import with_vectors
from ..notices import some_of
from ..specs import UNSCALED, Scaling

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from paddle import Tensor

Prediction = dict[str, Any]
Scores = dict[str, float | None]
Batch = tuple[np.ndarray, np.ndarray]  # Outputs and their targets.
Details = dict[str, Any]
Weight = float | np.ndarray  # For classes it may be `[n, 1]`, with one for each example.

NO_DETAILS: Mapping[str, Any] = MappingProxyType({})
_LOW_RECALL = 1 / 3  # A class with a lower recall is listed under "rarely_found".


class Hits(NamedTuple):
    """The true positives of one class or label, and the number of its test examples."""

    found: int
    examples: int


class Objective(ABC):
    """Reads and checks the targets, and defines the loss, the scores and the predictions.

    `outputs` are `[n, K]`, as the network gives them in training, with a column for each of the K
    `names`. `targets` are in the user's units. Unless a subclass says otherwise, they are `[n, K]`
    floats, with NaN for a missing value.
    """

    titles: ClassVar[dict[str, str]]  # Each score's key and printed name. The main score is first.
    noun: ClassVar[str]  # What the `names` stand for, such as "classes".
    output: ClassVar[str]  # A description of an export's output.
    predict_options: ClassVar[tuple[str, ...]] = ()  # Which of "top_classes" and "threshold" apply.
    has_classes: ClassVar[bool] = False  # Whether each example has exactly one class.
    is_continuous: ClassVar[bool] = False  # Whether targets are continuous, as in regression.

    def __init__(self, names: Sequence[str], scaling: Scaling = UNSCALED) -> None:
        self.names = list(names)
        self.scaling = scaling
        self.mean = np.array(scaling.mean or [0.0])
        self.std = np.array(scaling.std or [1.0])

    @property
    def score(self) -> str:
        """The key of the main score, such as "accuracy"."""
        return next(iter(self.titles))

    # The data

    @classmethod
    def read(cls, written: Written, known: Sequence[str] = ()) -> tuple[np.ndarray, list[str]]:
        """The targets in a file, and their names. `known` holds the names of a stored run."""
        written = with_vectors(written)
        targets = written.numbers()
        names = written.names
        if not names and len(known) == targets.shape[1]:
            names = list(known)
        objective = cls(names or _default_names(targets.shape[1]))
        return objective.checked(written.source, targets, len(targets), written), objective.names

    def checked(
        self, source: object, targets: ArrayLike, count: int, written: Written | None = None
    ) -> np.ndarray:
        """Check the targets of `count` examples, and return them in this objective's form."""
        targets = as_array(targets)
        width = len(self.names)
        if not 0 < width == len(set(self.names)) <= MAX_CLASSES:
            raise ValueError(
                f"{source} needs from 1 to {MAX_CLASSES:,} {self.noun}, each with its own name in "
                f"class_names; got {width:,} ({some_of(list(map(str, self.names)))})"
            )
        is_single_column = width == 1 and targets.shape == (count,)
        if targets.shape != (count, width) and not is_single_column:
            raise ValueError(
                f"{source} needs targets of shape [{count}, {width}], with a column for each of "
                f"class_names ({some_of(self.names)}); got {list(targets.shape)}"
            )
        written = written or Written(source, targets.reshape(count, width), self.names)
        if targets.dtype.kind not in "biuf":
            targets = written.numbers()
        targets = targets.reshape(count, width).astype(float)
        is_wrong, rule = self.rule(targets)
        is_wrong = is_wrong & ~np.isnan(targets)
        if is_wrong.any():
            row, column = np.argwhere(is_wrong)[0]
            raise written.error(row, f"{self.names[column]} is {targets[row, column]:g}; {rule}")
        return targets

    def rule(self, targets: np.ndarray) -> tuple[np.ndarray, str]:
        """Which values cannot be targets, and the rule that they break."""
        return abs(targets) > 1e38, "a target must be a finite number"

    def matched(self, source: object, targets: np.ndarray, names: Sequence[str]) -> np.ndarray:
        """Reorder another data set's targets, which have those `names`, to match ours."""
        if list(names) == self.names or len(names) == len(self.names) == 1:
            return targets
        columns = {name.casefold(): column for column, name in enumerate(names)}
        missing = [name for name in self.names if name.casefold() not in columns]
        if missing:
            raise ValueError(
                f"{source} lacks {self.noun} that the run predicts: {some_of(missing)}"
            )
        return targets[:, [columns[name.casefold()] for name in self.names]]

    @staticmethod
    def strata(targets: np.ndarray) -> np.ndarray:
        """The stratum of each example, for a stratified split. −1 marks one without a target."""
        return np.where(np.isnan(targets).all(axis=1), -1, 0)

    def scaling_for(self, source: object, targets: np.ndarray) -> Scaling:
        """The standardization of these training targets: target = output · std + mean."""
        is_empty = np.isnan(targets).all(axis=0)
        if is_empty.any():
            name = self.names[is_empty.argmax()]
            raise ValueError(f"no training example of {source} has a value for {name}")
        return UNSCALED

    # Training

    def paired(self, outputs: Tensor, targets: np.ndarray) -> tuple[Tensor, Tensor]:
        """The outputs and targets that a custom loss gets, in the user's units.

        Where a target is missing, both hold the same constant from `fill_values`.
        """
        import paddle

        def tensor(values: np.ndarray) -> Tensor:
            return paddle.to_tensor(values.astype(np.float32), outputs.dtype)

        is_missing = np.isnan(targets)
        wanted = tensor(np.where(is_missing, self.fill_values(), targets))
        values = outputs * tensor(self.std) + tensor(self.mean)
        if not is_missing.any():
            return values, wanted
        # Take the target in place of the output where it is missing. A mask would multiply the
        # gradient by 0, which keeps a NaN, whereas indexing drops it.
        both = paddle.concat([values.flatten(), wanted.flatten()])
        indices = np.arange(targets.size)
        indices[is_missing.ravel()] += targets.size
        selected = paddle.index_select(both, paddle.to_tensor(indices))
        return selected.reshape(values.shape), wanted

    def fill_values(self) -> np.ndarray:
        """For each column, a value for missing targets that any loss accepts."""
        return np.zeros(len(self.names))

    def _standardized(self, outputs: Tensor, targets: np.ndarray) -> tuple[Tensor, Tensor]:
        """The outputs and standardized targets. Both are 0 where a target is missing."""
        import paddle

        is_known = ~np.isnan(targets)
        scaled = np.nan_to_num((targets - self.mean) / self.std)
        if not is_known.all():
            outputs = outputs * paddle.to_tensor(is_known.astype(np.float32), outputs.dtype)
        return outputs, paddle.to_tensor(scaled.astype(np.float32), outputs.dtype)

    @abstractmethod
    def loss(
        self, outputs: Tensor, targets: np.ndarray, weight: Weight, smoothing: float
    ) -> Tensor:
        """The sum of the examples' losses, times `weight`."""

    @abstractmethod
    def losses(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The loss of each example, without smoothing."""

    @abstractmethod
    def counts(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[float, float]:
        """The numerator and denominator of the main score, which can be summed over batches."""

    def from_counts(self, part: float, whole: float) -> float:
        """The main score, from the summed `counts`."""
        return part / whole if whole else 0.0

    def merit(self, record: Mapping[str, Any]) -> tuple[float, ...]:
        """The key for model selection among epochs or trials. The highest wins."""
        return (-record["validation_loss"],)

    def estimates(self, outputs: Tensor) -> Tensor:
        """The outputs as values that can be averaged, such as probabilities."""
        return outputs

    def estimates_for(self, targets: np.ndarray) -> np.ndarray:
        """The `estimates` of a network that predicts those targets with certainty."""
        return (targets - self.mean) / self.std

    def outputs_for(self, estimates: np.ndarray) -> np.ndarray:
        """The inverse of `estimates`."""
        return estimates

    # Results

    def in_units(self, outputs: np.ndarray) -> np.ndarray:
        """Undo the standardization of the targets."""
        return outputs * self.std + self.mean

    def predicted_targets(self, outputs: np.ndarray) -> np.ndarray:
        """The targets that the outputs stand for."""
        return self.in_units(outputs)

    @abstractmethod
    def baseline_outputs(self, targets: np.ndarray) -> np.ndarray:
        """The `[K]` outputs of the majority or mean baseline, from the training targets."""

    @abstractmethod
    def scores(self, outputs: np.ndarray, targets: np.ndarray) -> Scores:
        """A score for each of `titles`. It is None if these targets leave it undefined."""

    def tested(
        self, batches: Iterable[Batch], earlier: Mapping[str, Any] = NO_DETAILS
    ) -> tuple[Scores, Details]:
        """The scores of a test, and its `details`. Without examples, each score is None."""
        empty = np.zeros((0, len(self.names)), np.float32)
        all_batches = [(empty, empty), *batches]  # `concatenate` needs at least one array.
        outputs = np.concatenate([batch_outputs for batch_outputs, _ in all_batches])
        targets = np.concatenate([batch_targets for _, batch_targets in all_batches])
        scores: Scores = dict.fromkeys(self.titles)
        if not np.isnan(targets).all():
            scores = self.scores(outputs, targets)
        return scores, self.details(outputs, targets, earlier)

    def details(
        self, outputs: np.ndarray, targets: np.ndarray, earlier: Mapping[str, Any]
    ) -> Details:
        """What a test stores besides its scores, merged with that of the `earlier` trials."""
        by_name = dict(earlier.get("by_name", {}))
        for k, name in enumerate(self.names):
            rows = np.flatnonzero(~np.isnan(targets[:, k]))
            one_target = type(self)([name], self.scaling.column(k))
            scores: Scores = {}
            if len(rows):
                scores = one_target.scores(outputs[rows, k, None], targets[rows, k, None])
            by_name[name] = _merged(by_name.get(name, {}), scores | {"examples": len(rows)})
        return {"by_name": by_name}

    def examples_of_each(self, targets: np.ndarray) -> np.ndarray | None:
        """The number of examples of each class or label, or None for continuous targets."""
        return None

    def class_counts(self, train: np.ndarray, validation: np.ndarray, test: np.ndarray) -> Details:
        """For `metrics.json`: the examples of each class or label, in the targets of each split."""
        counts: dict[str, dict[str, int]] = {name: {} for name in self.names}
        for split, targets in {"train": train, "validation": validation, "test": test}.items():
            examples = self.examples_of_each(targets)
            if examples is None:
                return {}
            for name, count in zip(self.names, examples.tolist(), strict=True):
                counts[name][split] = count
        return {"class_counts": counts}

    def hits(self, details: Mapping[str, Any]) -> dict[str, Hits]:
        """The `Hits` of each class or label, as far as the details record them."""
        return {}

    def rarely_found(self, details: Mapping[str, Any]) -> list[str]:
        """The classes or labels with a low recall, the lowest first."""
        hits = self.hits(details).items()
        recalls = {name: each.found / each.examples for name, each in hits if each.examples}
        rare = [name for name, recall in recalls.items() if recall < _LOW_RECALL]
        return sorted(rare, key=recalls.__getitem__)

    def by_class(self, details: Mapping[str, Any]) -> Details:
        """What `evaluate` says of the classes or labels, besides their scores."""
        hits = self.hits(details)
        if not hits:
            return {}
        counts = {name: {"test": each.examples} for name, each in hits.items()}
        return {"class_counts": counts, "rarely_found": self.rarely_found(details)}

    def evaluation(self, results: Mapping[str, Any]) -> dict[str, Any]:
        """What `evaluate` returns, from the "test_" scores and the details."""
        scores = {score: results[f"test_{score}"] for score in self.titles}
        return scores | {"by_name": results["by_name"]}

    @abstractmethod
    def predictions(self, outputs: np.ndarray) -> Iterator[Prediction]:
        """What `predict` returns for each example."""

    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        """The `[n, K]` probabilities. An objective that supports "top_classes" defines it."""
        raise NotImplementedError

    def top_classes(self, outputs: np.ndarray, count: int) -> Iterator[dict[str, float]]:
        """For each example, its `count` highest probabilities by name, the highest first."""
        for row, probabilities in zip(outputs, self.probabilities(outputs), strict=True):
            # The outputs still differ where the probabilities round to 0 or 1.
            order = np.argsort(-row, kind="stable")[:count]
            yield {self.names[k]: float(probabilities[k]) for k in order}

    def with_threshold(self, threshold: float) -> Objective:
        """A copy with that decision threshold. An objective with "threshold" defines it."""
        raise NotImplementedError

    def worst(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The indices of the examples to show as mistakes, with the highest loss first."""
        return np.argsort(-self.losses(outputs, targets), kind="stable")


def _default_names(count: int) -> list[str]:
    if count == 1:
        return ["y"]
    return [f"y{number}" for number in range(1, count + 1)]


def _merged(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """The mean of each score over two tests, weighted by their numbers of examples."""
    merged = {}
    for score in new | old:
        tests = [test for test in (old, new) if test.get(score) is not None]
        count = sum(test["examples"] for test in tests)
        total = sum(test[score] * test["examples"] for test in tests)
        merged[score] = total / count if count else None
    merged["examples"] = old.get("examples", 0) + new["examples"]
    return merged
