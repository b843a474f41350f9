"""Augmentation of images, and the regions and smoothing of scenes."""
