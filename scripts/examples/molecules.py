"""Predict solubility from atoms and bonds, through `train_graphs`. It needs RDKit."""

import argparse
import csv
from typing import Any

import numpy as np
import paddle
from rdkit import Chem

import paddle_gcn as pg

ELEMENTS = ["C", "N", "O", "S", "P", "F", "Cl", "Br", "I"]
TARGET = "measured log solubility in mols per litre"


def sample(smiles: str, solubility: str) -> tuple[np.ndarray, pg.Graph, float]:
    molecule: Any = Chem.MolFromSmiles(smiles.strip())
    atoms = [
        [atom.GetSymbol() == element for element in ELEMENTS]
        + [atom.GetDegree() / 2, atom.GetTotalNumHs() / 2, atom.GetFormalCharge()]
        + [atom.GetIsAromatic(), atom.IsInRing()]
        for atom in molecule.GetAtoms()
    ]
    ends, bonds = np.zeros((2, molecule.GetNumBonds()), int), np.zeros((molecule.GetNumBonds(), 6))
    for number, bond in enumerate(molecule.GetBonds()):
        ends[:, number] = bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()
        orders = [bond.GetBondTypeAsDouble() == order for order in (1, 1.5, 2, 3)]
        bonds[number] = *orders, bond.GetIsConjugated(), bond.IsInRing()
    graph = pg.Graph.from_edges(ends, len(atoms), edge_features=bonds).symmetrized()
    return np.array(atoms, "float32"), graph, float(solubility)


class Regressor(paddle.nn.Layer):
    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.embed = pg.DenseLayer(len(ELEMENTS) + 5, width)
        self.layers = paddle.nn.LayerList(
            [pg.GINELayer(None, width, width, num_edge_features=6) for _ in range(3)]
        )
        self.head = paddle.nn.Sequential(
            pg.DenseLayer(2 * width, width, activation="relu"), pg.DenseLayer(width, 1)
        )

    def forward(self, x: paddle.Tensor, graph: pg.Graph) -> paddle.Tensor:
        h = self.embed(x)
        for layer in self.layers:
            h = h + layer(h, graph=graph)
        pooled = [pg.readout(h, graph, "sum") / 13, pg.readout(h, graph, "mean")]
        return self.head(paddle.concat(pooled, axis=1))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("table", help="delaney-processed.csv, the ESOL data set")
parser.add_argument("--out", default="runs/esol", help="the run folder, which is replaced")
parser.add_argument("--epochs", type=int, default=60)
parser.add_argument("--seed", type=int, default=0, help="of the 80/10/10 split and the weights")
args = parser.parse_args()

with open(args.table, encoding="utf-8-sig", newline="") as file:
    samples = [sample(row["smiles"], row[TARGET]) for row in csv.DictReader(file)]
features, graphs, solubilities = map(list, zip(*samples, strict=True))
data = pg.GraphData(
    "esol", graphs, features, np.array(solubilities), ["log S"], objective="regression"
)
order = np.random.default_rng(args.seed).permutation(len(samples))
split = np.split(order, [int(0.8 * len(order)), int(0.9 * len(order))])
options = {"epochs": args.epochs, "seed": args.seed, "overwrite": True}
metrics = pg.train_graphs(data, args.out, model=Regressor, split=split, **options)
for part in ("validation", "test", "constant"):
    print(f"RMSE: {part} {metrics[f'{part}_rmse']:.3f}")
