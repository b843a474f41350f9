"""The fused convolution, act(Σₖ Sₖ X Wₖ + b), and its gradients."""
