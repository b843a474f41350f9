#!/usr/bin/env python3
"""Train the MNIST graph classifier. Takes the options of `paddle-gcn train`."""

import sys

from paddle_gcn.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
