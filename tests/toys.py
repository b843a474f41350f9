"""For each task and objective, a small data set in files that a network can learn."""

from pathlib import Path

import networkx
import numpy as np

OBJECTIVES = "classification", "regression", "multilabel"
# Far from 0 and 1, and unlike each other, so that a forgotten scale shows.
OFFSETS, UNITS = np.array([5000.0, -0.02]), np.array([300.0, 0.001])


def targets_of(causes, objective):
    """From `[n, 2]` causes in 0..1. One value is missing, where the objective allows that."""
    if objective == "classification":
        return (causes[:, :1] > 0.5).astype(int)
    targets = OFFSETS + UNITS * causes if objective == "regression" else 1.0 * (causes > 0.5)
    targets[3, 1] = np.nan
    return targets


def cells(targets):
    return [["" if np.isnan(value) else repr(value) for value in row] for row in targets.tolist()]


def write_images(objective, count=120):
    """The brightness of the upper and of the lower half."""
    rng = np.random.default_rng(0)
    causes = rng.choice([0.0, 0.2, 0.8, 1.0], (count, 2))
    images = np.repeat(causes, 32, axis=1).reshape(-1, 8, 8) * 200 + rng.random((count, 8, 8)) * 30
    names = {} if objective == "classification" else {"class_names": ["upper", "lower"]}
    np.savez("set.npz", x_train=np.uint8(images), y_train=targets_of(causes, objective), **names)
    return Path("set.npz")


def write_nodes(objective, count=120):
    """A ring, along which two features change slowly."""
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    causes = (1 + np.c_[np.sin(angles + 0.01), np.cos(2 * angles + 0.01)]) / 2
    targets = cells(targets_of(causes, objective))
    header = ["id", "u", "v", *["upper", "lower"][: len(targets[0])]]
    rows = [[f"n{n}", *map(str, causes[n]), *targets[n]] for n in range(count)]
    Path("towns").mkdir(exist_ok=True)
    Path("towns/nodes.csv").write_text("\n".join(map(",".join, [header, *rows])))
    edges = [f"n{n},n{(n + 1) % count}" for n in range(count)]
    Path("towns/edges.csv").write_text("\n".join(["source,target", *edges]))
    return Path("towns")


def write_graphs(objective, count=60):
    """Chains of four, whose nodes all carry the two causes."""
    causes = np.random.default_rng(0).choice([0.0, 0.2, 0.8, 1.0], (count, 2))
    chains = networkx.disjoint_union_all([networkx.path_graph(4)] * count).to_directed()
    Path("SET").mkdir(exist_ok=True)
    np.savetxt("SET/SET_A.txt", np.array(chains.edges) + 1, "%d", ", ")
    np.savetxt("SET/SET_graph_indicator.txt", np.repeat(np.arange(count) + 1, 4), "%d")
    np.savetxt("SET/SET_node_attributes.txt", np.repeat(causes, 4, axis=0), "%g", ", ")
    part = "attributes" if objective == "regression" else "labels"
    rows = map(", ".join, cells(targets_of(causes, objective)))
    Path(f"SET/SET_graph_{part}.txt").write_text("\n".join(rows) + "\n")
    return Path("SET")


def node_columns(objective):
    return ["upper"] if objective == "classification" else ["upper", "lower"]
