"""For each task and objective, a small data set in files that a network can learn."""

from pathlib import Path

import networkx
import numpy as np

import paddle_gcn as pg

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


def bags_of_words(objective, topics=7, words=1400):
    """Like a citation graph: sparse words of a topic, and edges that mostly stay within it."""
    rng = np.random.default_rng(0)
    count = 40 * topics
    topic = np.arange(count) % topics
    is_typical = np.arange(words) % topics == topic[:, None]
    features = rng.random((count, words)) < 0.006 + 0.01 * topics * is_typical
    sources = np.tile(np.arange(count), 2)
    alike = rng.integers(40, size=2 * count) * topics + topic[sources]
    ends = np.where(rng.random(2 * count) < 0.9, alike, rng.integers(count, size=2 * count))
    graph = pg.Graph(pg.Graph.from_edges([sources, ends], count).symmetrized().adjacency.sign())
    targets = topic if objective == "classification" else np.eye(topics)[topic]
    if objective == "regression":
        targets = OFFSETS[0] + UNITS[0] * targets
    names = [f"topic {number}" for number in range(topics)]
    splits = np.split(np.arange(count), [20 * topics, 28 * topics])
    features = features.astype(np.float32)
    return pg.NodeData("papers", graph, features, targets, names, *splits, objective=objective)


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


def fields(seed=0, shape=(48, 60), side=12):
    """The two causes of each pixel, which are the same within a square field, and its bands."""
    rng = np.random.default_rng(seed)
    causes = rng.choice([0.0, 0.2, 0.8, 1.0], (*(-(-n // side) for n in shape), 2))
    causes = causes.repeat(side, 0).repeat(side, 1)[: shape[0], : shape[1]]
    bands = causes @ [[900, 100, 400, 0], [0, 700, 300, 500]] + rng.normal(1000, 30, (*shape, 4))
    return causes, bands.astype(np.float32)


def write_scene(objective):
    """A patch in each field has labels."""
    causes, bands = fields()
    labels = targets_of(causes.reshape(-1, 2), objective).reshape(*bands.shape[:2], -1)
    is_labelled = (abs(np.indices(bands.shape[:2]) % 12 - 6) < 3).all(axis=0)[..., None]
    is_classes = objective == "classification"
    np.save("scene.npy", bands)
    np.save("labels.npy", np.where(is_labelled, labels + is_classes, 0 if is_classes else np.nan))
    return Path("scene.npy"), Path("labels.npy")
