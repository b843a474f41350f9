"""Classify MNIST's digits with five GCN layers on the pixel grid, through `paddle.Model`."""

import argparse
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import paddle

import paddle_gcn as pg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--epochs", type=int, help="by default 1 on MNIST, and 15 on the sample")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--figure", default="mnist.png")
args = parser.parse_args()
paddle.seed(args.seed)
np.random.seed(args.seed)  # DataLoader shuffles with NumPy.

data = pg.load_images()  # MNIST. Offline it is the 5,000-digit sample, and a note says so.
batches = paddle.io.DataLoader(data.train_set, batch_size=64, shuffle=True)
epochs = args.epochs or 60_000 // len(data.train_set)

adjacency = pg.grid_adjacency(28, 28)  # A: each pixel is joined to its four neighbours.
a_hat = pg.renormalize(adjacency)  # Â = D̃^-1/2 (A + I) D̃^-1/2
layers = [
    pg.GCNLayer(a_hat, signals, filters, activation="softplus", bias_attr=False)
    for signals, filters in pairwise([1, 16, 8, 4, 2, 1])
]
# Softplus adds a large constant to every pixel, which stalls training at some seeds. This
# standardizes each image's 784 values for the head, and has no parameters.
standardize = paddle.nn.LayerNorm(784, weight_attr=False, bias_attr=False)
network = paddle.nn.Sequential(*layers, paddle.nn.Flatten(), standardize, paddle.nn.Linear(784, 10))
accuracies: list[float] = []


class Record(paddle.callbacks.Callback):
    def on_train_batch_end(self, step: int, logs: dict) -> None:
        accuracies.append(100 * logs["acc"])


rate = paddle.optimizer.lr.OneCycleLR(0.02, total_steps=epochs * len(batches))
optimizer = paddle.optimizer.Adam(rate, parameters=network.parameters())
model = paddle.Model(network)
model.prepare(optimizer, paddle.nn.CrossEntropyLoss(), paddle.metric.Accuracy())
model.fit(batches, epochs=epochs, log_freq=200, callbacks=[Record()])
accuracy = model.evaluate(data.test_set, batch_size=500, verbose=0)["acc"]
print(f"Test accuracy on {data.name}: {accuracy:.4f}")

figure = plt.figure(figsize=(10, 6.5), layout="constrained")
top, bottom = figure.subfigures(2, squeeze=False).flat
ax = top.subplots(subplot_kw={"xlabel": "batch", "ylabel": "accuracy (%)", "title": data.name})
ax.plot(accuracies, label="training, mean of the epoch so far")
ax.axhline(100 * accuracy, color="black", linestyle="--", label="test, at the end")
ax.legend()
pg.plotting.filters(layers[1], shape=(28, 28), fig=bottom)
figure.savefig(args.figure)
print(f"The accuracy and the second layer's filters are in {args.figure}")
