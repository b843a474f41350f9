"""Find handwritten digits in a picture, and prepare them as those of MNIST."""
