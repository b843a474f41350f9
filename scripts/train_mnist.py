#!/usr/bin/env python3
"""Train a graph convolutional network for image classification on MNIST.

This script is `paddle-gcn train`, and takes the same options. To follow what it does, read:

1. paddle_gcn/cli/train.py, which parses the flags and loads the images.
2. paddle_gcn/tasks/images/training.py, whose `train_images` chooses the network and its recipe.
3. paddle_gcn/training/pipeline.py, which creates the run folder and starts the `Trainer`.
4. paddle_gcn/training/trainer.py, which builds, trains, tests and stores the network.
5. paddle_gcn/training/fit.py, which calls `paddle.Model.fit`.

For the same job in one file, with `GCNLayer` and `paddle.Model`, read scripts/examples/mnist.py.
"""

import sys

from paddle_gcn.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
