"""Forecast road speeds with a learned adjacency, on signals of [batch, time, sensors, 1]."""

import argparse

import numpy as np
import paddle

import paddle_gcn as pg

PAST, FUTURE = 12, 3  # The time steps that the network sees, and those that it forecasts.


class Forecaster(paddle.nn.Layer):
    def __init__(self, roads: np.ndarray) -> None:
        super().__init__()
        start = paddle.nn.initializer.Assign(np.log(roads + 0.001))
        self.logits = self.create_parameter(roads.shape, default_initializer=start)
        self.sensors = self.create_parameter([len(roads), 64])
        self.spread = pg.GCNLayer(None, 1, 2, activation=None)
        self.own = pg.DenseLayer(3 * PAST, 64)
        self.others = pg.GCNLayer(None, 64, 64)
        hidden = pg.DenseLayer(64, 64, activation="relu")
        self.head = paddle.nn.Sequential(hidden, pg.DenseLayer(64, FUTURE))

    def adjacency(self) -> paddle.Tensor:
        return paddle.nn.functional.softmax(self.logits)

    def forward(self, x: paddle.Tensor) -> paddle.Tensor:
        a = self.adjacency()
        steps = paddle.concat([x, self.spread(x, graph=a)], axis=3)  # Each time step on its own.
        h = paddle.nn.functional.relu(self.own(steps.swapaxes(1, 2).flatten(2)) + self.sensors)
        return x[:, -1] + self.head(h + self.others(h, graph=a))


def windows(speeds: np.ndarray) -> tuple[paddle.Tensor, paddle.Tensor]:
    spans = np.lib.stride_tricks.sliding_window_view(speeds, PAST + FUTURE, axis=0)
    past = spans[..., :PAST].swapaxes(1, 2)[..., None]
    return paddle.to_tensor(past.copy()), paddle.to_tensor(spans[..., PAST:].copy())


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", help="with los_speed.csv and los_adj.csv of T-GCN")
parser.add_argument("--epochs", type=int, default=12)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

speeds = np.loadtxt(f"{args.folder}/los_speed.csv", "float32", delimiter=",", skiprows=1)
parts = np.split(speeds, [int(0.72 * len(speeds)), int(0.8 * len(speeds))])
mean, std = parts[0].mean(), parts[0].std()
(x, y), validation, test = (windows((part - mean) / std) for part in parts)
paddle.seed(args.seed)
network = Forecaster(np.loadtxt(f"{args.folder}/los_adj.csv", "float32", delimiter=","))
network.logits.optimize_attr["learning_rate"] = 10.0
schedule = paddle.optimizer.lr.CosineAnnealingDecay(0.003, args.epochs)
optimizer = paddle.optimizer.Adam(schedule, parameters=network.parameters())


@paddle.no_grad()
def rmse(past: paddle.Tensor, future: paddle.Tensor) -> float:
    return float(std * float((network(past) - future).square().mean().sqrt()))


initial_adjacency = network.adjacency().numpy()
best_rmse = np.inf
best_weights = network.state_dict()
for _ in range(args.epochs):
    for batch in paddle.tensor_split(paddle.randperm(len(x)), len(x) // 32 + 1):
        (network(x[batch]) - y[batch]).square().mean().backward()
        optimizer.step()
        optimizer.clear_grad()
    schedule.step()
    validation_rmse = rmse(*validation)
    if validation_rmse < best_rmse:
        best_rmse = validation_rmse
        best_weights = {name: value.clone() for name, value in network.state_dict().items()}
network.set_state_dict(best_weights)
moved = np.abs(network.adjacency().numpy() - initial_adjacency).sum(axis=1).mean() / 2
print(f"RMSE: validation {best_rmse:.3f}, test {rmse(*test):.3f}")
print(f"Share of the adjacency's weight that moved to other edges: {moved:.3f}")
