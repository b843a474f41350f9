"""Run each example small, on data that the test makes."""

import re
import runpy
import sys
import types
from pathlib import Path

import numpy as np
import paddle
import pytest
from helpers import ROOT, toy_images, write_class_folders
from PIL import Image
from safetensors.numpy import save_file

import paddle_gcn as pg

EXAMPLES = ROOT / "scripts/examples"

pytestmark = pytest.mark.slow


@pytest.fixture
def figures_of(monkeypatch, capsys):
    def run(name, *words):
        monkeypatch.setattr("sys.argv", [name, *words])
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return list(map(float, re.findall(r"\d+\.\d+", capsys.readouterr().out)))

    return run


def test_each_is_short():
    lengths = {path.stem: len(path.read_bytes().splitlines()) for path in EXAMPLES.glob("*.py")}
    assert lengths.pop("pretrained") < 130  # Half of it fetches and converts the weights.
    assert max(lengths.values()) < 80


def test_traffic_forecasts_a_wave_and_moves_the_adjacency(figures_of, rng):
    speeds = (
        50 + 10 * np.sin(np.arange(400)[:, None] / 2 + np.arange(4)) + rng.normal(size=(400, 4))
    )
    np.savetxt("los_speed.csv", speeds, delimiter=",", header="a,b,c,d")
    np.savetxt("los_adj.csv", np.eye(4) + 0.1, delimiter=",")
    _, rmse, moved = figures_of("traffic", ".", "--epochs=8")
    assert rmse < 2 and moved > 0.01  # Repeating the last speed gives an RMSE of 7.


def test_molecules_tells_bonds_apart(figures_of):
    pytest.importorskip("rdkit", reason="RDKit is not installed")
    rows = [f"{'C' * n}{bond},{y}" for n in range(1, 9) for bond, y in (("=O", 1), ("O", -1))]
    header = "smiles,measured log solubility in mols per litre"
    Path("esol.csv").write_text("\n".join([header, "C,-1", *rows * 4]))
    assert figures_of("molecules", "esol.csv", "--epochs=25")[1] < 0.5


def test_the_edge_mask_finds_the_motif(figures_of):
    recognised, auc = figures_of("edge_mask", "--steps=100")
    assert recognised > 0.9 and auc > 0.8


@pytest.mark.parametrize(("groups", "low", "high"), [(10, 0.85, 1), (1, 0.35, 0.65)])
def test_links_are_found_within_groups_and_not_at_random(groups, low, high, figures_of, rng):
    """A held-out link that reached the training graph would be found in the random graph too."""
    ends = rng.integers(300 // groups, size=(1500, 2)) * groups + rng.integers(
        groups, size=(1500, 1)
    )
    table = np.c_[np.arange(300), np.arange(300) % 2, rng.normal(size=(300, 32))]
    header = ",".join(["id", "label", *(f"x{number}" for number in range(32))])
    np.savetxt("nodes.csv", table, "%g", ",", header=header, comments="")
    np.savetxt("edges.csv", ends, "%d", ",", header="source,target", comments="")
    assert low < figures_of("links", ".", "--epochs=60")[-1] < high


def test_the_vision_gnn_learns_three_kinds_of_picture(figures_of, no_figures):
    write_class_folders(Path("pictures"), toy_images(150, (32, 32, 3)), "abc")
    assert figures_of("vision_gnn", "pictures", "--epochs=25")[-1] > 0.9


def test_mnist_learns_the_sample_offline_and_says_so(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["mnist", "--epochs=2"])
    names = runpy.run_path(str(EXAMPLES / "mnist.py"), run_name="__main__")
    printed = "".join(capsys.readouterr())
    assert "NOT full MNIST" in printed
    assert float(re.findall(r"Test accuracy on mnist-5k: (\S+)", printed)[0]) > 0.8
    assert sum(int(each.size) for each in names["network"].parameters()) == 8036
    assert np.asarray(Image.open("mnist.png")).std() > 0


@pytest.fixture
def random_resnet():
    """A file of random weights, under timm's names."""
    weights = {}
    for name, tensor in paddle.vision.models.resnet18().state_dict().items():
        key = name.replace("._mean", ".running_mean").replace("._variance", ".running_var")
        weights[key] = tensor.numpy()
    save_file(weights, "random.safetensors")
    return "random.safetensors"


@pytest.fixture
def hub(monkeypatch):
    """In place of Hugging Face's client: an empty cache, and no way to download."""
    client = types.SimpleNamespace(try_to_load_from_cache=lambda *_: None, hf_hub_download=None)
    monkeypatch.setitem(sys.modules, "huggingface_hub", client)
    return client


@pytest.mark.parametrize(
    ("counts", "sizes"),
    [({"train": 16, "test": 5}, [28, 4, 10]), ({"train": 16, "val": 3, "test": 5}, [32, 6, 10])],
)
def test_pretrained_learns_colours_within_the_given_splits(
    counts, sizes, figures_of, random_resnet, no_figures, rng, monkeypatch
):
    """The test photos have their colours swapped, so a network that never saw them fails all."""
    for split, count in counts.items():
        for name, band in zip("ab", (2, 0) if split == "test" else (0, 2), strict=True):
            folder = Path("photos", split, name)
            folder.mkdir(parents=True)
            for number in range(count):
                photo = rng.integers(60, size=(40, 64, 3), dtype=np.uint8)
                photo[..., band] += 190
                Image.fromarray(photo).save(folder / f"{number}.png")
    train_graphs, seen = pg.train_graphs, []

    def watched(data, out, *, split, **options):
        seen.append([len(part) for part in split])
        return train_graphs(data, out, split=split, **options)

    monkeypatch.setattr(pg, "train_graphs", watched)
    words = "photos", f"--weights={random_resnet}", "--size=64", "--epochs=30"
    assert figures_of("pretrained", *words)[-4:] == [1, 1, 0, 0]
    assert seen == [sizes, sizes]


@pytest.mark.parametrize("variable", ["PADDLE_GCN_OFFLINE", "HF_HUB_OFFLINE"])
def test_pretrained_downloads_nothing_offline(variable, figures_of, hub, monkeypatch):
    monkeypatch.delenv("PADDLE_GCN_OFFLINE")
    monkeypatch.setenv(variable, "1")
    with pytest.raises(SystemExit, match=f"{variable} forbids.*--weights"):
        figures_of("pretrained", "photos")


def test_pretrained_reads_the_cache_offline_and_refuses_other_weights(figures_of, hub):
    save_file({"conv1.weight": np.zeros(3, np.float32)}, "other.safetensors")
    hub.try_to_load_from_cache = lambda *_: "other.safetensors"
    with pytest.raises(SystemExit, match=r"other\.safetensors is not timm's ResNet-18"):
        figures_of("pretrained", "photos")
