"""Pictures as graphs of superpixels. They are read as those of `images` are."""
