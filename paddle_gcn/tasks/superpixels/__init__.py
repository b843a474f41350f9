"""Image classification on superpixel graphs. The data is loaded as in `tasks.images`."""
