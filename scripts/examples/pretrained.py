"""Learn from few photos: a pretrained ResNet-18 turns each into a grid graph of patches."""

import argparse
import functools
import os

import numpy as np
import paddle
from safetensors.numpy import load_file

import paddle_gcn as pg

REPOSITORY = "timm/resnet18.a1_in1k"
FILE = "model.safetensors"
REMEDY = f"pass a copy of its {FILE} as --weights"
FEATURES = 512
HIDDEN = 128
MEAN = np.array([0.485, 0.456, 0.406], "float32")  # ImageNet's, which the weights expect.
STD = np.array([0.229, 0.224, 0.225], "float32")


def published_weights() -> str:
    """The path of the weights in Hugging Face's cache. The first call downloads 47 MB."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(REPOSITORY, FILE)
    if isinstance(cached, str):
        return cached
    for name in ("PADDLE_GCN_OFFLINE", "HF_HUB_OFFLINE"):
        if os.environ.get(name, "").lower() not in ("", "0", "false", "no", "off"):
            raise SystemExit(f"{name} forbids the download of {REPOSITORY}; {REMEDY}")
    try:
        return hf_hub_download(REPOSITORY, FILE)
    except OSError as error:
        raise SystemExit(f"{REPOSITORY} could not be downloaded; {REMEDY}\n{error}") from error


def resnet(file: str) -> paddle.nn.Layer:
    """ResNet-18 without its pooling and head. Only BatchNorm's names differ from timm's."""
    network, stored = paddle.vision.models.resnet18(num_classes=0, with_pool=False), load_file(file)
    for name, tensor in network.state_dict().items():
        key = name.replace("._mean", ".running_mean").replace("._variance", ".running_var")
        if key not in stored or list(stored[key].shape) != list(tensor.shape):
            raise SystemExit(f"{file} is not timm's ResNet-18: it has no {key} of {tensor.shape}")
        tensor.set_value(stored[key].astype("float32"))
    network.eval()
    return network


@paddle.no_grad()
def patches(network: paddle.nn.Layer, images: np.ndarray) -> np.ndarray:
    """From `[n, H, W, 3]` bytes to `[n, H / 32, W / 32, 512]` features."""
    maps = []
    for start in range(0, len(images), 16):
        x = (images[start : start + 16] / np.float32(255) - MEAN) / STD
        maps.append(network(paddle.to_tensor(x.transpose(0, 3, 1, 2))).numpy())
    return np.concatenate(maps).transpose(0, 2, 3, 1)


class Classifier(paddle.nn.Layer):
    """A linear head on the mean of the patches, with or without a graph layer before it."""

    def __init__(self, classes: int, uses_graph: bool) -> None:
        super().__init__()
        self.layer = pg.GCNLayer(None, FEATURES, HIDDEN) if uses_graph else None
        self.dropout = paddle.nn.Dropout(0.3)
        self.head = pg.DenseLayer(HIDDEN if uses_graph else FEATURES, classes)

    def forward(self, x: paddle.Tensor, graph: pg.Graph) -> paddle.Tensor:
        if self.layer is not None:
            x = self.layer(x, graph=graph)
        return self.head(self.dropout(pg.readout(x, graph, "mean")))


def split_of(photos: pg.ImageData) -> list[np.ndarray]:
    """The numbers of the training, validation and test photos, in the order of `splits()`."""
    ends = np.cumsum([len(labels) for _, labels in photos.splits().values()])
    parts = np.split(np.arange(ends[-1]), ends[:-1])
    if photos.validation_images is not None:
        return parts
    by_class = np.argsort(photos.train_labels, kind="stable")
    validation = by_class[1::8]  # An eighth of each class.
    return [np.setdiff1d(by_class, validation), validation, parts[-1]]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photos", help="a folder of labelled photos, as pg.load_images takes it")
parser.add_argument("--weights", help=f"a local copy of {FILE} of {REPOSITORY}")
parser.add_argument("--size", type=int, default=160, help="the longer side; a patch has 32 pixels")
parser.add_argument("--out", default="runs/pretrained", help="its two run folders are replaced")
parser.add_argument("--epochs", type=int, default=15)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

backbone = resnet(args.weights or published_weights())
photos = pg.load_images(args.photos, image_size=args.size, bands=3)
maps = np.concatenate([patches(backbone, images) for images, _ in photos.splits().values()])
labels = np.concatenate([labels for _, labels in photos.splits().values()])
graphs = [pg.grid_graph(*maps.shape[1:3])] * len(maps)
features = list(maps.reshape(len(maps), -1, FEATURES))
data = pg.GraphData(photos.name, graphs, features, labels, photos.class_names)

options = {"split": split_of(photos), "epochs": args.epochs, "seed": args.seed, "overwrite": True}
results = {}
for name in ("graph", "linear"):
    network = functools.partial(Classifier, len(data.class_names), uses_graph=name == "graph")
    out = os.path.join(args.out, name)
    results[name] = pg.train_graphs(data, out, model=network, learning_rate=0.01, **options)
for part in ("validation", "test"):
    graph, linear = (metrics[f"{part}_accuracy"] for metrics in results.values())
    print(f"Accuracy, {part}: graph network {graph:.4f}, linear head {linear:.4f}")
