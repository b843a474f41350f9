import os
import pickle
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from helpers import close
from scipy import sparse

import paddle_gcn as pg

TEST = [9, 6, 7]  # Out of order and with a gap, as in Citeseer.


def write_planetoid(folder, protocol=2):
    """Node n has the one feature n and the label n % 2."""
    folder.mkdir()
    features = np.arange(10.0)[:, None]
    labels = np.eye(2, dtype=int)[np.arange(10) % 2]
    neighbours = defaultdict(list, {n: [] for n in range(10)} | {0: [1, 1, 0], 8: [9]})
    parts = {"y": labels[:2], "ally": labels[:6], "ty": labels[TEST], "graph": neighbours}
    parts |= {"allx": sparse.csr_matrix(features[:6]), "tx": sparse.csr_matrix(features[TEST])}
    for part, content in parts.items():
        (folder / f"ind.citeseer.{part}").write_bytes(pickle.dumps(content, protocol))
    (folder / "ind.citeseer.test.index").write_text("\n".join(map(str, TEST)))
    return folder


@pytest.mark.parametrize("protocol", [0, 2, 4])
def test_gaps_in_the_test_indices_keep_labels_aligned(protocol):
    data = pg.load_nodes("Citeseer", data_dir=write_planetoid(Path("data"), protocol))
    close(data.features[:, 0], [0, 1, 2, 3, 4, 5, 6, 7, 0, 9])
    assert data.labels.tolist() == [0, 1, 0, 1, 0, 1, 0, 1, -1, 1]
    assert data.train.tolist() == [0, 1]
    assert data.validation.tolist() == [2, 3, 4, 5]
    assert data.test.tolist() == [6, 7, 9]
    assert data.graph.adjacency.data.tolist() == [1] * 4


def test_it_downloads(mirror):
    write_planetoid(mirror[0] / "citeseer")
    assert pg.load_nodes("citeseer").graph.num_nodes == 10


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


@pytest.mark.parametrize("content", [MakesAFolder(), np.array([MakesAFolder()])])
def test_a_pickle_of_anything_else_is_refused_and_not_run(content):
    (write_planetoid(Path("data")) / "ind.citeseer.tx").write_bytes(pickle.dumps(content))
    with pytest.raises(ValueError, match="ind.citeseer.tx is refused"):
        pg.load_nodes("data")
    assert not Path("made").exists()


def test_cora_has_its_published_sizes(real_data):
    cora = pg.load_nodes("cora", data_dir=real_data)
    assert (cora.features.shape, cora.graph.num_edges) == ((2708, 1433), 10556)
    assert (len(cora.train), len(cora.validation), len(cora.test)) == (140, 500, 1000)
