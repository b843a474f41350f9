"""Turn the labels that a layout's reader found into the targets of each split."""

import re
from pathlib import Path

import numpy as np

from ....data import cells
from ....data.labels import Written, class_names_of, label_text
from ....data.names import SPLITS, TRAIN
from ....data.tags import with_tags, with_vectors
from ....notices import note, some_of
from ....objectives import objective_named
from .repeats import LabelledImages, without_duplicates
from .schema import ImageSchema
from .source import Examples, Source, WrittenSplit


def labelled(source: Source, splits: list[WrittenSplit], schema: ImageSchema) -> Examples:
    """The training, validation and test splits, without the images that have no label."""
    splits = _ordered_splits(source, splits)
    if source.is_only_tested:
        splits = splits[-1:]
    targets, names = _targets(source, [split.written for split in splits], schema)
    kept = _usable(source, targets, names)
    examples = [
        LabelledImages(split.pictures, split_targets, _example_names(source, split)).take(rows)
        for split, split_targets, rows in zip(splits, targets, kept, strict=True)
    ]
    if not schema.keeps_repeats:
        joins_labels = source.objective == "multilabel"
        examples = without_duplicates(source.name, examples, joins_labels)
    first, *others = examples
    return Examples([first, *(split for split in others if len(split.targets))], names)


def unlabelled(splits: list[WrittenSplit]) -> Examples:
    """Every image, for prediction. The targets are all −1."""
    examples = []
    for split in splits:
        rows = np.arange(len(split.pictures))
        examples.append(LabelledImages(split.pictures, np.full(len(rows), -1), rows))
    return Examples(examples, [])


def _ordered_splits(source: Source, splits: list[WrittenSplit]) -> list[WrittenSplit]:
    """In the order train, validation, test. A held-out split without labels is left out."""
    splits = sorted(splits, key=lambda split: SPLITS.index(split.name or TRAIN))
    if len(splits) == 1:
        return splits
    names = [split.name or TRAIN for split in splits]
    has_duplicates = len(set(names)) < len(names)
    if names[0] != TRAIN or has_duplicates:
        problem = f"{source.name} has the splits {', '.join(names)}"
        raise ValueError(f"{problem}; keep one train and one test")

    train = splits[0]
    train_labels = _distinct_labels(train.written)
    declared = {name.casefold() for name in train.written.declared_names}
    held_out = []
    for split in splits[1:]:
        labels = _distinct_labels(split.written)
        # Such as test/images/: a single "class" that training does not have.
        has_placeholder = (
            source.has_classes and len(labels) == 1 and labels.isdisjoint(train_labels)
        )
        is_blank = all(map(cells.is_missing, labels)) and labels.isdisjoint(declared)
        if has_placeholder or is_blank:
            reason = "since its images have no labels"
            note(f"{source.name}: the {split.name} split is left out, {reason}")
        else:
            held_out.append(split)

    for split in held_out:
        role = "is the test set" if split is held_out[-1] else "is the validation set"
        note(f"{source.name}: the {split.name} split, of {len(split.pictures):,} images, {role}")
    return [train, *held_out]


def _distinct_labels(written: Written) -> set[str]:
    return {written.class_name(cell).strip().casefold() for cell in set(written.cells.flat)}


def _targets(
    source: Source, splits: list[Written], schema: ImageSchema
) -> tuple[list[np.ndarray], list[str]]:
    """Each split's targets, and their names. The splits share one spelling of each class."""
    objective = objective_named(source.objective)
    are_tags = source.objective == "multilabel" and all(map(_is_one_text_column, splits))
    if source.has_classes:
        all_labels = _joined_classes(source, splits)
    elif are_tags:
        all_labels = _in_columns(source, _joined(splits), schema)
    else:
        # Each split has its own columns, which are matched to the first split's by name.
        parsed = [
            objective.read(_in_columns(source, split, schema), source.classes) for split in splits
        ]
        _, names = parsed[0]
        matched = [
            objective(names).matched(source.name, split_targets, split_names)
            for split_targets, split_names in parsed
        ]
        return matched, names
    targets, names = objective.read(all_labels, source.classes)
    ends = np.cumsum([len(split.cells) for split in splits])
    return np.split(targets, ends[:-1]), names


def _is_one_text_column(written: Written) -> bool:
    return written.cells.shape[1] == 1 and written.cells.dtype.kind not in "biuf"


def _joined_classes(source: Source, splits: list[Written]) -> Written:
    classes = [name for split in splits for name in split.classes(source.classes)]
    declared = {name: name for split in splits for name in split.declared_names}
    return Written(source.name, np.array(classes, object)[:, None], declared=declared)


def _joined(splits: list[Written]) -> Written:
    lines = None
    if all(split.lines is not None for split in splits):
        lines = np.concatenate([np.asarray(split.lines) for split in splits])
    return splits[0]._replace(
        source=" or ".join(dict.fromkeys(str(split.source) for split in splits)),
        cells=np.concatenate([split.cells for split in splits]),
        lines=lines,
    )


def _in_columns(source: Source, written: Written, schema: ImageSchema) -> Written:
    """Expand cells that hold lists to one column per target. A class list may name them."""
    if source.objective != "multilabel":
        written = with_vectors(written)
    elif schema.has_verbatim_tags and _has_words(written):
        written = _with_verbatim_tags(written, source)
    else:
        written = with_tags(written, source.classes)
    if written.names is None and len(written.declared) == written.cells.shape[1]:
        return written._replace(names=written.declared_names)
    return written


def _has_words(written: Written) -> bool:
    texts = map(label_text, set(written.cells.flat) - {""})
    return _is_one_text_column(written) and any(cells.number(text) not in (0, 1) for text in texts)


def _with_verbatim_tags(written: Written, source: Source) -> Written:
    texts = written.cells[:, 0].astype(str).tolist()
    separator = "[|;,]" if re.search("[|;,]", "".join(texts)) else r"\s"
    tags = [{tag.strip() for tag in re.split(separator, text)} for text in texts]
    names = class_names_of(written.source, set().union(*tags), source.classes)
    flags = np.array([[name in row for name in names] for row in tags])
    return written._replace(cells=flags, names=names)


def _usable(source: Source, targets: list[np.ndarray], names: list[str]) -> list[np.ndarray]:
    """The indices in each split whose label exists and belongs to a trained class."""
    strata = list(map(objective_named(source.objective).strata, targets))
    num_unlabelled = sum((each < 0).sum() for each in strata)
    if num_unlabelled:
        note(f"{source.name}: {num_unlabelled:,} images have no label, and are left out")
    before_test = strata[:-1] if len(strata) > 1 else strata
    trained = set(np.concatenate(before_test).tolist()) - {-1}
    trained |= {number for number, name in enumerate(names) if name in source.classes}
    kept = [np.flatnonzero(np.isin(each, list(trained))) for each in strata]
    untrained = [names[number] for number in sorted(set(strata[-1].tolist()) - trained - {-1})]
    if untrained and not len(kept[-1]):
        raise ValueError(
            f"{source.name}: no training image has a test class ({some_of(untrained)})"
        )
    if untrained:
        reason = f"since no training image is {some_of(untrained)}"
        note(f"{source.name}: test images are left out, {reason}")
    return kept


def _example_names(source: Source, split: WrittenSplit) -> np.ndarray:
    """Paths without their root and extension, so that files may be moved or converted."""
    if not isinstance(split.pictures[0], Path):
        return np.arange(len(split.pictures))
    root = source.path if source.path.is_dir() else source.path.parent
    paths = (
        file.relative_to(root) if file.is_relative_to(root) else file for file in split.pictures
    )
    return np.array([path.with_suffix("").as_posix() for path in paths], object)
