"""Cora, Citeseer and Pubmed, with the split of Yang et al. 2016."""

from pathlib import Path

import numpy as np
from scipy import sparse

from ....checks import PathLike
from ....data.reading import require_fits
from ....data.sources import candidate_folders, download, dropped_if_bad
from ....graph.graph import Graph
from ..data import NodeData
from .safe_pickle import load_pickle

NAMES = ("cora", "citeseer", "pubmed")

_MIRRORS = ("https://github.com/kimiyoung/planetoid/raw/master/data/",)
_SUFFIXES = ("y", "allx", "ally", "tx", "ty", "graph", "test.index")
_VALIDATION_NODES = 500


def load_named(name: str, data_dir: PathLike | None, offline: bool) -> NodeData:
    for folder in candidate_folders(data_dir, name):
        if name in names_in(folder):
            return read_planetoid(folder, name)
    paths = [
        download(name, f"ind.{name}.{suffix}", _MIRRORS, None, offline) for suffix in _SUFFIXES
    ]
    with dropped_if_bad(paths):
        return read_planetoid(paths[0].parent, name)


def names_in(folder: Path) -> list[str]:
    return sorted({path.name.split(".")[1] for path in folder.glob("ind.*.*")})


def read_planetoid(folder: Path, name: str) -> NodeData:
    paths = [folder / f"ind.{name}.{suffix}" for suffix in _SUFFIXES]
    for path in paths:
        if not path.is_file():
            raise ValueError(f"{path} is missing; add it")
    y, allx, ally, tx, ty, neighbours = map(load_pickle, paths[:-1])
    try:
        test = np.array(paths[-1].read_bytes().split(), np.int64)
        if test.min() < len(ally):
            raise ValueError(f"{paths[-1].name} names a node that is not a test node")
        # Citeseer's test indices have gaps. Those nodes get no features, label or split.
        num_nodes = max(int(test.max()) + 1, len(neighbours))
        require_fits(folder, 4 * num_nodes * allx.shape[1])
        features = np.zeros((num_nodes, allx.shape[1]), np.float32)
        labels = np.full(num_nodes, -1)
        for nodes, x, one_hot in ((np.arange(len(ally)), allx, ally), (test, tx, ty)):
            features[nodes] = sparse.csr_array(x, dtype=np.float32).toarray()
            labels[nodes] = np.where(one_hot.any(axis=1), one_hot.argmax(axis=1), -1)
        pairs = {(a, b) for a, others in neighbours.items() for b in others if a != b}
        graph = Graph.from_edges(np.array(sorted(pairs)).T, num_nodes).symmetrized()
        validation = np.arange(len(y), min(len(y) + _VALIDATION_NODES, len(ally)))
        splits = (np.arange(len(y)), validation, np.sort(test))
        train, validation, test = (nodes[labels[nodes] >= 0] for nodes in splits)
        class_names = list(map(str, range(y.shape[1])))
        return NodeData(name, graph, features, labels, class_names, train, validation, test)
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise ValueError(
            f"the ind.{name}.* files in {folder} are inconsistent ({error}); download them again"
        ) from error
