"""What an objective must say, and what holds for most."""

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
    from paddle import Tensor

Prediction = dict[str, Any]
Scores = dict[str, float | None]
Batch = tuple[np.ndarray, np.ndarray]  # Outputs and their targets.
Details = dict[str, Any]
Weight = float | np.ndarray  # For classes it may be `[n, 1]`, with one for each example.

NO_DETAILS: Mapping[str, Any] = MappingProxyType({})
_LOW_RECALL = 1 / 3  # A class below it is rarely found.


class Hits(NamedTuple):
    """Of the test examples that have one class or label."""

    found: int
    examples: int


class Objective(ABC):
    """`outputs` are `[n, K]`, as the network gives them in training, with one of the K `names` for
    each column. `targets` are in the user's units. Unless a subclass says otherwise, they are
    `[n, K]` floats, with NaN where one is missing.
    """

    titles: ClassVar[dict[str, str]]  # The name of each score for a reader. The main one is first.
    noun: ClassVar[str]  # What the names are names of.
    output: ClassVar[str]  # What the columns of an export's output are.
    predict_options: ClassVar[tuple[str, ...]] = ()  # Of "top_classes" and "threshold".
    has_classes: ClassVar[bool] = False  # Whether a target is one of several kinds.
    is_measured: ClassVar[bool] = False  # If so, a warped picture may have another target.

    def __init__(self, names: Sequence[str], scaling: Scaling = UNSCALED) -> None:
        self.names = list(names)
        self.scaling = scaling
        self.mean = np.array(scaling.mean or [0.0])
        self.std = np.array(scaling.std or [1.0])

    @property
    def score(self) -> str:
        return next(iter(self.titles))

    # The data

    @classmethod
    def read(cls, written: Written, known: Sequence[str] = ()) -> tuple[np.ndarray, list[str]]:
        """The targets in a file, and their names. `known` are those of a run."""
        written = with_vectors(written)
        targets = written.numbers()
        names = written.names or (known if len(known) == targets.shape[1] else None)
        objective = cls(names or _default_names(targets.shape[1]))
        return objective.checked(written.source, targets, len(targets), written), objective.names

    def checked(
        self, source: object, targets: Any, count: int, written: Written | None = None
    ) -> np.ndarray:
        """The targets of `count` examples in their usual form, or an error."""
        targets = as_array(targets)
        width = len(self.names)
        if not 0 < width == len(set(self.names)) <= MAX_CLASSES:
            raise ValueError(
                f"{source} needs from 1 to {MAX_CLASSES:,} {self.noun}, each with its own name in "
                f"class_names; got {width:,} ({some_of(list(map(str, self.names)))})"
            )
        if targets.shape not in [(count, width), *[(count,)] * (width == 1)]:
            raise ValueError(
                f"{source} needs targets of shape [{count}, {width}], with a column for each of "
                f"class_names ({some_of(self.names)}); got {list(targets.shape)}"
            )
        written = written or Written(source, targets.reshape(count, width), self.names)
        if targets.dtype.kind not in "biuf":
            targets = written.numbers()
        targets = targets.reshape(count, width).astype(float)
        is_wrong, rule = self.rule(targets)
        if (is_wrong := is_wrong & ~np.isnan(targets)).any():
            row, column = np.argwhere(is_wrong)[0]
            raise written.error(row, f"{self.names[column]} is {targets[row, column]:g}; {rule}")
        return targets

    def rule(self, targets: np.ndarray) -> tuple[np.ndarray, str]:
        """Which values cannot be targets, and the rule that they break."""
        return abs(targets) > 1e38, "a target must be a finite number"

    def matched(self, source: object, targets: np.ndarray, names: Sequence[str]) -> np.ndarray:
        """Another data set's targets, with its `names`, as targets of this objective."""
        if list(names) == self.names or len(names) == len(self.names) == 1:
            return targets
        places = {name.casefold(): place for place, name in enumerate(names)}
        if missing := [name for name in self.names if name.casefold() not in places]:
            raise ValueError(
                f"{source} lacks {self.noun} that the run predicts: {some_of(missing)}"
            )
        return targets[:, [places[name.casefold()] for name in self.names]]

    @staticmethod
    def strata(targets: np.ndarray) -> np.ndarray:
        """Groups that each part of a split should share in. −1 is an example without a target."""
        return np.where(np.isnan(targets).all(axis=1), -1, 0)

    def scaling_for(self, source: object, targets: np.ndarray) -> Scaling:
        """From the training targets: target = output · std + mean."""
        if (is_empty := np.isnan(targets).all(axis=0)).any():
            name = self.names[is_empty.argmax()]
            raise ValueError(f"no training example of {source} has a value for {name}")
        return UNSCALED

    # Training

    def paired(self, outputs: Tensor, targets: np.ndarray) -> tuple[Tensor, Tensor]:
        """What a user's loss compares, in the user's units.

        Where a target is missing, both hold the same constant, `stand_in`.
        """
        import paddle

        def tensor(values: np.ndarray) -> Tensor:
            return paddle.to_tensor(values.astype(np.float32), outputs.dtype)

        is_missing = np.isnan(targets)
        wanted = tensor(np.where(is_missing, self.stand_in(), targets))
        values = outputs * tensor(self.std) + tensor(self.mean)
        if not is_missing.any():
            return values, wanted
        # A mask would multiply the gradient by 0, which keeps a NaN. Indexing drops it.
        both = paddle.concat([values.flatten(), wanted.flatten()])
        indices = np.arange(targets.size) + targets.size * is_missing.ravel()
        return paddle.index_select(both, paddle.to_tensor(indices)).reshape(values.shape), wanted

    def stand_in(self) -> np.ndarray:
        """For each column, a target that any loss of such targets can take."""
        return np.zeros(len(self.names))

    def _standardised(self, outputs: Tensor, targets: np.ndarray) -> tuple[Tensor, Tensor]:
        """What our own losses compare. Where a target is missing, both are a constant 0."""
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
        """Two sums, which add up over batches. `from_counts` makes the main score of them."""

    def from_counts(self, part: float, whole: float) -> float:
        return part / whole if whole else 0.0

    def merit(self, record: Mapping[str, Any]) -> tuple[float, ...]:
        """Of an epoch or a trial, on the validation data. The highest is kept."""
        return (-record["validation_loss"],)

    def estimates(self, outputs: Tensor) -> Tensor:
        """The outputs as values that can be averaged, such as probabilities."""
        return outputs

    def estimates_for(self, targets: np.ndarray) -> np.ndarray:
        """The `estimates` of a network that is sure of those targets."""
        return (targets - self.mean) / self.std

    def outputs_for(self, estimates: np.ndarray) -> np.ndarray:
        """The inverse of `estimates`."""
        return estimates

    # Results

    def in_units(self, outputs: np.ndarray) -> np.ndarray:
        return outputs * self.std + self.mean

    def predicted_targets(self, outputs: np.ndarray) -> np.ndarray:
        """The targets that the outputs stand for."""
        return self.in_units(outputs)

    @abstractmethod
    def constant(self, targets: np.ndarray) -> np.ndarray:
        """The `[K]` outputs of the best guess that looks at no input."""

    @abstractmethod
    def scores(self, outputs: np.ndarray, targets: np.ndarray) -> Scores:
        """One for each of `titles`. None is a score that these targets do not define."""

    def tested(
        self, batches: Iterable[Batch], earlier: Mapping[str, Any] = NO_DETAILS
    ) -> tuple[Scores, Details]:
        """The scores of a test, and its `details`. Without examples, each score is None."""
        nothing = np.zeros((0, len(self.names)), np.float32)
        outputs, targets = map(np.concatenate, zip((nothing, nothing), *batches, strict=True))
        scores: Scores = dict.fromkeys(self.titles)
        if not np.isnan(targets).all():
            scores = self.scores(outputs, targets)
        return scores, self.details(outputs, targets, earlier)

    def details(
        self, outputs: np.ndarray, targets: np.ndarray, earlier: Mapping[str, Any]
    ) -> Details:
        """What is kept of a test besides its scores, joined with that of earlier trials."""
        by_name = dict(earlier.get("by_name", {}))
        for k, name in enumerate(self.names):
            rows = np.flatnonzero(~np.isnan(targets[:, k]))
            alone = type(self)([name], self.scaling.column(k))
            new = alone.scores(outputs[rows, k, None], targets[rows, k, None]) if len(rows) else {}
            by_name[name] = _joined(by_name.get(name, {}), new | {"examples": len(rows)})
        return {"by_name": by_name}

    def examples_of_each(self, targets: np.ndarray) -> np.ndarray | None:
        """How many of the targets have each class or label. None if there are no such."""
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
        """Of each class or label, as far as the details tell."""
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
        """`[n, K]`. An objective that takes "top_classes" needs it."""
        raise NotImplementedError

    def likeliest(self, outputs: np.ndarray, count: int) -> Iterator[dict[str, float]]:
        """For each example, its `count` highest probabilities by name, the highest first."""
        for row, probabilities in zip(outputs, self.probabilities(outputs), strict=True):
            # The outputs still differ where the probabilities round to 0 or 1.
            order = np.argsort(-row, kind="stable")[:count]
            yield {self.names[k]: float(probabilities[k]) for k in order}

    def with_threshold(self, threshold: float) -> Objective:
        """A copy that decides at that probability. One that takes "threshold" needs it."""
        raise NotImplementedError

    def worst(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The examples that are worth a look, the worst first."""
        return np.argsort(-self.losses(outputs, targets), kind="stable")


def _default_names(count: int) -> list[str]:
    return ["y"] if count == 1 else [f"y{number}" for number in range(1, count + 1)]


def _joined(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """The mean of each score, weighted by the examples."""
    joined = {}
    for score in new | old:
        parts = [
            (each[score], each["examples"]) for each in (old, new) if each.get(score) is not None
        ]
        count = sum(size for _, size in parts)
        joined[score] = sum(value * size for value, size in parts) / count if count else None
    return joined | {"examples": old.get("examples", 0) + new["examples"]}
