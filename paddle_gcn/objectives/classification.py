"""One class for each example."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..checks import as_array
from ..data.labels import Written, class_names_of, numbered, tidy_labels
from ..specs import UNSCALED, Scaling
from .base import NO_DETAILS, Answer, Batch, Details, Hits, Objective, Rows, Scores

if TYPE_CHECKING:
    from paddle import Tensor

_MOST_PRINTED_CLASSES = 30


class Classification(Objective):
    """The targets are `[n]` places in `names`, or −1. The outputs are logits."""

    titles = {"accuracy": "accuracy", "mean_class_accuracy": "balanced accuracy"}
    noun, figure, has_classes = "classes", "confusion", True
    output = "logits, with a column for each class"

    @classmethod
    def read(cls, written: Written, known: Sequence[str] = ()) -> tuple[np.ndarray, list[str]]:
        texts = tidy_labels(written.source, written.classes(known), known, written.declared_names)
        names = class_names_of(written.source, texts, known)
        return numbered(texts, names), names

    def checked(
        self, source: object, targets: Any, count: int, written: Written | None = None
    ) -> np.ndarray:
        labels, most = as_array(targets), max(len(self.names), 1) - 1
        is_list = labels.shape == (count,) and labels.dtype.kind in "iu"
        if not (is_list and labels.min(initial=0) >= -1 and labels.max(initial=0) <= most):
            raise ValueError(
                f"{source} needs an integer label from 0 to {most} for each of its {count:,} "
                f"examples, and got {list(labels.shape)} of {labels.dtype}; for numbers pass "
                "objective=regression, and for several labels objective=multilabel"
            )
        return labels

    def matched(self, source: object, targets: np.ndarray, names: Sequence[str]) -> np.ndarray:
        labels = np.where(targets < 0, -1, numbered([*names, ""], self.names)[targets])
        if len(unknown := targets[(labels < 0) & (targets >= 0)]):
            name = names[unknown[0]]
            raise ValueError(f"the data has the class {name!r}, which the run was not trained on")
        return labels

    @staticmethod
    def strata(targets: np.ndarray) -> np.ndarray:
        return targets

    def scaling_for(self, source: object, targets: np.ndarray) -> Scaling:
        return UNSCALED

    def paired(self, outputs: Tensor, targets: np.ndarray) -> tuple[Tensor, Tensor]:
        import paddle

        return outputs, paddle.to_tensor(targets, "int64")

    def loss(self, outputs: Tensor, targets: np.ndarray, weight: float, smoothing: float) -> Tensor:
        import paddle

        shares = np.full((len(targets), len(self.names)), smoothing / len(self.names))
        shares[np.arange(len(targets)), targets] += 1 - smoothing
        weighted = paddle.to_tensor((weight * shares).astype(np.float32))
        return -(weighted * paddle.nn.functional.log_softmax(outputs)).sum()

    def losses(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return -_log_softmax(outputs)[np.arange(len(targets)), targets]

    def counts(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[float, float]:
        return (outputs.argmax(axis=1) == targets).sum(), len(targets)

    def merit(self, record: Mapping[str, Any]) -> tuple[float, ...]:
        return (record["validation_accuracy"],)

    def estimates(self, outputs: Tensor) -> Tensor:
        import paddle

        return paddle.nn.functional.softmax(outputs)

    def estimates_for(self, targets: np.ndarray) -> np.ndarray:
        return (targets[:, None] == np.arange(len(self.names))).astype(np.float32)

    def outputs_for(self, estimates: np.ndarray) -> np.ndarray:
        return np.log(estimates.clip(1e-12))

    def guess(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.argmax(axis=1)

    def constant(self, targets: np.ndarray) -> np.ndarray:
        return np.log1p(np.bincount(targets, minlength=len(self.names)))

    def scores(self, outputs: np.ndarray, targets: np.ndarray) -> Scores:
        return self._scores_of(self._confusion([(outputs, targets)]))

    def tested(
        self, batches: Iterable[Batch], earlier: Mapping[str, Any] = NO_DETAILS
    ) -> tuple[Scores, Details]:
        matrix = self._confusion(batches)
        details = {"confusion": (matrix + (earlier.get("confusion") or 0)).tolist()}
        return self._scores_of(matrix), details | {"rarely_found": self.rarely_found(details)}

    def details(
        self, outputs: np.ndarray, targets: np.ndarray, earlier: Mapping[str, Any]
    ) -> Details:
        return self.tested([(outputs, targets)], earlier)[1]

    def _confusion(self, batches: Iterable[Batch]) -> np.ndarray:
        """Counts, with a row for each true class and a column for each predicted one."""
        matrix = np.zeros((len(self.names), len(self.names)), np.int64)
        for outputs, targets in batches:
            is_labelled = targets >= 0
            true = targets[is_labelled].astype(np.int64)
            np.add.at(matrix, (true, outputs.argmax(axis=1)[is_labelled]), 1)
        return matrix

    def _scores_of(self, confusion: np.ndarray) -> Scores:
        """The balanced accuracy is the mean recall of the classes that have examples."""
        examples = confusion.sum(axis=1)
        if not examples.any():
            return dict.fromkeys(self.titles)
        recalls = confusion.diagonal()[examples > 0] / examples[examples > 0]
        return {
            "accuracy": float(confusion.trace() / examples.sum()),
            "mean_class_accuracy": float(recalls.mean()),
        }

    def examples_of_each(self, targets: np.ndarray) -> np.ndarray:
        return np.bincount(targets[targets >= 0].astype(np.int64), minlength=len(self.names))

    def hits(self, details: Mapping[str, Any]) -> dict[str, Hits]:
        rows = zip(self.names, details["confusion"], strict=True)
        return {name: Hits(row[k], sum(row)) for k, (name, row) in enumerate(rows)}

    def evaluation(self, results: Mapping[str, Any]) -> dict[str, Any]:
        matrix = np.array(results["confusion"])
        return self._scores_of(matrix) | self.by_class(results) | {"confusion": matrix.tolist()}

    def answers(self, outputs: np.ndarray) -> Iterator[Answer]:
        for beliefs in np.exp(_log_softmax(outputs)):
            yield {"label": self.names[beliefs.argmax()], "confidence": float(beliefs.max())}

    def text(self, value: float | None) -> str:
        return "-" if value is None else f"{value:.2%}"

    def cells(self, answer: Answer) -> list[str]:
        return [answer["label"], f"{answer['confidence']:.1%}"]

    def caption(self, target: Any) -> str:
        return self.names[target]

    def columns(self, outputs: np.ndarray, targets: np.ndarray) -> dict[str, Any]:
        names = np.array([*self.names, ""], object)
        return {
            "prediction": names[outputs.argmax(axis=1)],
            "confidence": [f"{value:.4f}" for value in np.exp(_log_softmax(outputs).max(axis=1))],
            "label": names[targets],
        }

    def report(self, result: Mapping[str, Any]) -> Iterator[str | Rows]:
        if result["accuracy"] is None:
            return
        matrix = np.array(result["confusion"])
        true, said, right = matrix.sum(axis=1), matrix.sum(axis=0), matrix.diagonal()
        yield f"Accuracy {result['accuracy']:.2%} on {true.sum():,} examples of {result['dataset']}"
        shares = map(_share, right, said), map(_share, right, true)
        header = "class", "examples", "precision", "recall"
        yield [header, *zip(self.names, true, *shares, strict=True)]
        yield f"Balanced accuracy {result['mean_class_accuracy']:.2%} (the mean recall)"
        yield from self._rarely_found_lines(result)
        if len(self.names) > _MOST_PRINTED_CLASSES:
            yield "The confusion matrix is too wide to print; json=True has it."
        else:
            yield "Confusion matrix (rows: true class, columns: predicted)"
            yield [("", *self.names), *((name, *matrix[k]) for k, name in enumerate(self.names))]

    def draw(self, results: Mapping[str, Any], fig: Any) -> None:
        from .. import plotting

        plotting.confusion(results["confusion"], self.names, ax=fig.subplots())

    def worst(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        order = super().worst(outputs, targets)
        return order[outputs[order].argmax(axis=1) != targets[order]]


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "-"
