"""Image classification and regression, with each image as a signal on the pixel grid."""
