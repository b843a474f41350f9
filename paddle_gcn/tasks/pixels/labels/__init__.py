"""Read the labels of a scene from masks, scribbles or vector shapes."""
