"""Affine augmentation of images, and superpixels and Laplacian smoothing of scenes."""
