"""Run each example small, on data that the test makes."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, toy_images, write_class_folders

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
    assert max(len(path.read_bytes().splitlines()) for path in EXAMPLES.glob("*.py")) < 80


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
