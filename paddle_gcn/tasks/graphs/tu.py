"""Sets of labelled graphs in the TU text format (Morris et al. 2020)."""

import re
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...checks import PathLike
from ...data.features import Kind, names_of
from ...data.labels import Written, label_text
from ...data.old_tables import decoded
from ...data.reading import Reading, require_fits
from ...data.sources import BAD_ARCHIVE, candidate_folders, download, dropped_if_bad, visible
from ...graph.graph import Graph, batched_as, members
from ...graph.operator import membership
from ...notices import collected, note
from ...objectives import DEFAULT, objective_named
from .data import GraphData
from .numbers import read_numbers, read_targets

_MIRRORS = ("https://www.chrsmrrs.com/graphkerneldatasets/",)
_MARK = "_graph_indicator.txt"
_MOST_DEGREES = 64

Files = dict[str, Callable[[], bytes]]  # Readers by file name.
Features = dict[str, np.ndarray]  # Columns by name.


def load_graphs(
    dataset: PathLike,
    *,
    data_dir: PathLike | None = None,
    offline: bool = False,
    encoding: str | None = None,
    objective: str = DEFAULT,
) -> GraphData:
    """Load a TU data set by its name, such as "MUTAG", or from its folder or zip file.

    A node's features are its labels, one-hot, and its attributes; without either, its degree.
    An edge's labels and attributes become the graph's `edge_features` in the same way.

    Args:
        dataset: the name or the path.
        data_dir, offline, encoding: as in `load_nodes`.
        objective: as in `GraphData`. Regression reads NAME_graph_attributes.txt, and "multilabel"
            the columns of NAME_graph_labels.txt.

    >>> len(load_graphs("my_molecules").graphs)
    40
    """
    return read_graphs(dataset, Reading(data_dir, offline, encoding, objective=objective))


def read_graphs(dataset: PathLike, reading: Reading) -> GraphData:
    with collected() as notes:
        return replace(_find(dataset, reading), read_with=reading.stored(), notes=notes)


def _find(dataset: PathLike, reading: Reading) -> GraphData:
    path, name = Path(dataset).expanduser(), str(dataset)
    if path.is_file():
        return replace(_read_zip(path, reading), source=str(path.resolve()))
    if path.is_dir():
        for folder in candidate_folders(path, path.resolve().name):
            if _names(files := _files_in(folder)):
                return replace(_read(folder, files, reading), source=str(path.resolve()))
    if not re.fullmatch(r"\w[\w-]*", name):
        raise ValueError(f"{dataset} is no TU data set: it has no NAME{_MARK}; check the path")
    for folder in candidate_folders(reading.data_dir, name):
        files = _files_in(folder)
        if name.lower() in map(str.lower, _names(files)):
            return _read(folder, files, reading, name)
        if (folder / f"{name}.zip").is_file():
            return _read_zip(folder / f"{name}.zip", reading)
    archive = download(name, f"{name}.zip", _MIRRORS, None, reading.offline)
    with dropped_if_bad([archive]):
        return _read_zip(archive, reading)


def _files_in(folder: Path) -> Files:
    paths = [path for path in visible(folder) if path.suffix.lower() == ".txt"]
    require_fits(folder, sum(path.stat().st_size for path in paths))
    return {path.name: path.read_bytes for path in paths}


def _read_zip(path: Path, reading: Reading) -> GraphData:
    try:
        with zipfile.ZipFile(path) as archive:
            require_fits(path, sum(member.file_size for member in archive.infolist()))
            members = [zipfile.Path(archive, name) for name in archive.namelist()]
            files: Files = {m.name: m.read_bytes for m in members if m.name[:1] != "."}
            return _read(path, files, reading)
    except BAD_ARCHIVE as error:
        raise ValueError(
            f"{path} is damaged, or Python cannot unpack it ({error}); give its folder"
        ) from error


def _names(files: Files) -> list[str]:
    return [file[: -len(_MARK)] for file in files if file.lower().endswith(_MARK)]


class _Set:
    """The files NAME_PART.txt of one data set."""

    def __init__(self, source: Path, name: str, files: Files, encoding: str | None) -> None:
        self.source, self.name, self._encoding = source, name, encoding
        self._readers = {file.lower(): read for file, read in files.items()}
        self._pairs = self.text("A")
        self.decimal_commas = ";" in self._pairs

    def path(self, part: str) -> Path:
        return self.source / f"{self.name}_{part}.txt"

    def has(self, part: str) -> bool:
        return self.path(part).name.lower() in self._readers

    def text(self, part: str) -> str:
        file = self.path(part)
        if not self.has(part):
            raise ValueError(f"{self.source} has no {file.name}; add it")
        return decoded(file, self._readers[file.name.lower()](), self._encoding)

    def table(self, part: str, *rows: int) -> np.ndarray:
        file, text = self.path(part), self._pairs if part == "A" else self.text(part)
        values = read_numbers(file, text, self.decimal_commas)
        if rows and len(values) not in rows:
            raise ValueError(f"{file} has {len(values):,} rows, but should have {rows[0]:,}")
        is_numbering = part in ("A", "graph_indicator")
        if is_numbering and (wrong := (values % 1 != 0) | (abs(values) > 2**53)).any():
            raise ValueError(f"{file} holds {values[wrong][0]:g}, which numbers no node or graph")
        if part.startswith("graph") and values.shape[1] > 1:
            raise ValueError(
                f"{file} has {values.shape[1]} columns, but a graph has one class and one id; "
                "keep one column, or pass objective=multilabel"
            )
        return values


def _read(source: Path, found: Files, reading: Reading, wanted: str | None = None) -> GraphData:
    names = [name for name in _names(found) if wanted is None or name.lower() == wanted.lower()]
    if len(names) != 1:
        raise ValueError(f"{source} must hold one NAME{_MARK}, and holds {len(names)}")
    name, files = names[0], _Set(source, names[0], found, reading.encoding)
    has, table, columns = files.has, files.table, dict[str, Kind]()

    ids, owners = np.unique(table("graph_indicator")[:, 0].astype(int), return_inverse=True)
    if not len(ids):
        raise ValueError(f"{source / name}{_MARK} is empty")
    labels, class_names = _targets(files, ids, reading)
    edges = table("A").astype(int) - 1
    if len(edges) and (edges.shape[1] != 2 or edges.min() < 0 or edges.max() >= len(owners)):
        raise ValueError(f"{source / name}_A.txt must hold pairs of nodes from 1 to {len(owners)}")
    if len(edges) and (owners[edges[:, 0]] != owners[edges[:, 1]]).any():
        raise ValueError(f"{source / name}_A.txt joins nodes of different graphs; fetch it again")
    order = np.argsort(owners, kind="stable")
    edges = np.argsort(order)[edges.reshape(-1, 2)]

    def one_hot(column: str, values: np.ndarray) -> Features:
        kinds = np.unique(values)
        require_fits(source, 4 * len(values) * len(kinds))
        columns[column] = list(map(label_text, kinds))
        return dict(zip(names_of(column, columns[column]), values == kinds[:, None], strict=True))

    def features_of(kind: str, rows: int) -> Features:
        labels, attributes, features = f"{kind}_labels", f"{kind}_attributes", Features()
        for number, column in enumerate(table(labels, rows).T if has(labels) else (), 1):
            features |= one_hot(f"{kind} label {number}", column)
        for number, column in enumerate(table(attributes, rows).T if has(attributes) else (), 1):
            features[f"{kind} attribute {number}"] = column
        return features

    of_edges = features_of("edge", len(edges)) if len(edges) else {}
    whole = _undirected(edges, len(owners), _stacked(of_edges) if of_edges else None)

    of_nodes = {key: column[order] for key, column in features_of("node", len(owners)).items()}
    if not of_nodes:
        of_nodes = one_hot("degree", whole.degrees.clip(0, _MOST_DEGREES))
        of_nodes["log degree"] = np.log1p(whole.degrees)

    return GraphData(
        name,
        members(batched_as(whole, owners[order])),
        np.split(_stacked(of_nodes), np.cumsum(np.bincount(owners))[:-1]),
        labels,
        class_names,
        feature_names=list(of_nodes),
        edge_feature_names=list(of_edges) or None,
        columns=columns,
        ids=ids.tolist(),
        objective=reading.objective,
    )


def _targets(files: _Set, ids: np.ndarray, reading: Reading) -> tuple[np.ndarray, list[str]]:
    objective, name = objective_named(reading.objective), files.name
    counts = len(ids), ids[-1] if ids[0] > 0 else len(ids)
    parts = ["graph_labels", "graph_attributes"][:: -1 if objective.is_measured else 1]
    if objective.has_classes and files.has(parts[0]):
        written = Written(name, files.table(parts[0], *counts))
    elif objective.has_classes:
        if files.has(parts[1]) and not reading.classes:
            note(f"{name} has no classes; for its graph attributes, pass objective=regression")
        written = Written(name, np.full((len(ids), 1), ""))
    elif reading.classes and not (reading.needs_labels and any(map(files.has, parts))):
        written = Written(name, np.full((len(ids), len(reading.classes)), np.nan))
    else:
        part = next(filter(files.has, parts), parts[0])
        written = read_targets(files.path(part), files.text(part), files.decimal_commas, counts)
        note(f"{name}: the {objective.noun} are from {files.path(part).name}")
    if (empty := len(written.cells) - len(ids)) > 0:
        note(f"{name}: {empty:,} graphs have no nodes, and are left out")
        lines = None if written.lines is None else [written.lines[number - 1] for number in ids]
        written = written._replace(cells=written.cells[ids - 1], lines=lines)
    return objective.read(written, reading.classes)


def _stacked(features: Features) -> np.ndarray:
    return np.stack(list(features.values()), axis=1, dtype=np.float32)


def _undirected(edges: np.ndarray, num_nodes: int, features: np.ndarray | None) -> Graph:
    """A repeated row is one edge, with the mean of the features."""
    keys = edges[:, 0] * num_nodes + edges[:, 1]
    _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    if features is not None:
        features = (membership(kinds).row_mean().to_matrix() @ features)[order].astype(np.float32)
    return Graph.from_edges(edges[firsts[order]].T, num_nodes, edge_features=features).symmetrized()
