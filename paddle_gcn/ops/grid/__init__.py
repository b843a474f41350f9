"""The portable forms on a pixel grid: convolutions and pooling, which every engine has tuned."""
