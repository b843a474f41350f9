#!/usr/bin/env python3
"""Train the MNIST graph classifier. Takes the options of `paddle-gcn train`.

To see the whole job written out with `GCNLayer` and `paddle.Model`, read examples/mnist.py.
"""

import sys

from paddle_gcn.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
