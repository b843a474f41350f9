"""Train a small Vision GNN (Han et al. 2022): patches gather from those that look like them."""

import argparse
import functools

import paddle

import paddle_gcn as pg

SIDE = 32
NEIGHBOURS = 9


class MaxRelative(pg.GraphLayer):
    """[xᵢ ‖ maxⱼ xⱼ − xᵢ] W."""

    def __init__(self, width: int) -> None:
        super().__init__(None, width, width, activation=None)
        self.dense = pg.DenseLayer(2 * width, width, bias_attr=False)

    def convolve(self, x: paddle.Tensor, graph: pg.Graph) -> paddle.Tensor:
        return self.dense(paddle.concat([x, pg.propagate(x, graph, reduce="max") - x], axis=2))


class VisionGNN(paddle.nn.Layer):
    def __init__(self, channels: int, classes: int, width: int = 96) -> None:
        super().__init__()
        stem, self.patches, self.width = [], (SIDE // 4) ** 2, width
        for side, widths in ((SIDE, (channels, 32)), (SIDE // 2, (32, width))):
            layer = pg.MoNetLayer(pg.grid_graph(side, side), *widths, activation=None)
            stem += [pg.Block(layer), pg.GridPool(side, side)]
        self.stem = paddle.nn.Sequential(*stem)
        self.places = self.create_parameter([self.patches, width])
        self.blocks = paddle.nn.LayerList([pg.Block(MaxRelative(width)) for _ in range(3)])
        self.head = pg.DenseLayer(width, classes)

    def forward(self, x: paddle.Tensor) -> paddle.Tensor:
        h = (self.stem(x) + self.places).flatten(0, 1)
        for block in self.blocks:
            graph = pg.knn_graph(h.reshape([-1, self.patches, self.width]), NEIGHBOURS)
            h = block(h, graph=graph)
        return self.head(pg.readout(h, graph, "mean"))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("images", help="a folder with a folder of images for each class")
parser.add_argument("--out", default="runs/vision-gnn", help="the run folder, which is replaced")
parser.add_argument("--epochs", type=int, default=20)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

data = pg.load_images(args.images, image_size=SIDE)
network = functools.partial(VisionGNN, data.train_images.shape[3], len(data.class_names))
options = {"epochs": args.epochs, "seed": args.seed, "mirror": True, "overwrite": True}
metrics = pg.train_images(data, args.out, model=network, **options)
for part in ("validation", "test"):
    print(f"Accuracy: {part} {metrics[f'{part}_accuracy']:.4f}")
