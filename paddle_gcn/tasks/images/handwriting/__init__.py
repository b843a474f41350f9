"""Find handwritten digits in an image, and preprocess them as MNIST's were."""
