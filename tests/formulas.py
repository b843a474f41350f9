"""Each layer's equation in dense NumPy, before its activation. Shares no code with the package."""

import numpy as np


def normalized(a):
    degrees = a.sum(axis=1)
    scale = np.where(degrees > 0, 1 / np.sqrt(np.where(degrees > 0, degrees, 1)), 0)
    return scale[:, None] * a * scale


def laplacian(a):
    return np.eye(len(a)) - normalized(a)


def gcn(a, x, p):
    return normalized(a + np.eye(len(a))) @ x @ p["weight"] + p["bias"]


def polynomial(a, x, p, order):
    powers = [np.linalg.matrix_power(laplacian(a), k) for k in range(order + 1)]
    return sum(power @ x @ w for power, w in zip(powers, p["weight"], strict=True)) + p["bias"]


def cheb(a, x, p, order, lambda_max=2.0):
    rescaled = 2 * laplacian(a) / lambda_max - np.eye(len(a))
    powers = np.array([np.linalg.matrix_power(rescaled, k) for k in range(order + 1)])
    monomials = [np.polynomial.chebyshev.cheb2poly([0] * k + [1]) for k in range(order + 1)]
    terms = [np.tensordot(factors, powers[: len(factors)], 1) for factors in monomials]
    return sum(term @ x @ w for term, w in zip(terms, p["weight"], strict=True)) + p["bias"]


def spectral(a, x, p, num_eigenvectors):
    values, u = np.linalg.eigh(laplacian(a))
    first = [np.flatnonzero(np.abs(values - value) < 1e-9)[0] for value in values]
    parts = [
        np.outer(u[:, k], u[:, k]) @ x @ p["weight"][first[k]]
        for k in range(len(a))
        if first[k] < num_eigenvectors
    ]
    return sum(parts) + p["bias"]


def sage(a, x, p, aggregate):
    others = np.zeros_like(x)
    for i, row in enumerate(a):
        if row.any():
            others[i] = row @ x / row.sum() if aggregate == "mean" else x[row > 0].max(axis=0)
    return x @ p["weight"][0] + others @ p["weight"][1] + p["bias"]


def gat_alpha(a, x, p, heads, negative_slope=0.2):
    h = (x @ p["weight"]).reshape(len(a), heads, -1)
    own, other = (h * p["attention"][:, None]).sum(axis=-1)
    logits = own[:, None] + other[None]
    logits = np.where(logits > 0, logits, negative_slope * logits)
    logits[a + np.eye(len(a)) == 0] = -np.inf
    alpha = np.exp(logits - logits.max(axis=1, keepdims=True))
    return alpha / alpha.sum(axis=1, keepdims=True), h


def gat(a, x, p, heads, negative_slope=0.2):
    alpha, h = gat_alpha(a, x, p, heads, negative_slope)
    return np.einsum("ijh,jhd->ihd", alpha, h).reshape(len(a), -1) + p["bias"]


def monet(a, x, p, kernels, coordinates, aggregate="sum", positions=None):
    looped = a + np.eye(len(a))
    degrees = looped.sum(axis=1)
    if coordinates == "positions":
        u = positions[None] - positions[:, None]
    else:
        u = np.stack(np.meshgrid(degrees**-0.5, degrees**-0.5, indexing="ij"), axis=-1)
    looped = looped / degrees[:, None] if aggregate == "mean" else looped
    y = p["bias"]
    for k in range(kernels):
        w = np.exp(-0.5 * (((u - p["means"][k]) / np.exp(p["log_widths"][k])) ** 2).sum(axis=-1))
        y = y + (looped * w) @ x @ p["weight"][k]
    return y


def gin(a, x, p, epsilon=0.0, learn_epsilon=False):
    z = (1 + (p["epsilon"] if learn_epsilon else epsilon)) * x + a @ x
    return np.maximum(z @ p["weight"] + p["bias"], 0) @ p["output.weight"] + p["output.bias"]


def gine(a, x, p, features, num_edge_features, epsilon=0.0, learn_epsilon=False):
    """`features` is `[N, N, D]`, by target and source."""
    messages = np.maximum(x + (features @ p["edge_input.weight"] if num_edge_features else 0), 0)
    z = (1 + (p["epsilon"] if learn_epsilon else epsilon)) * x + (a[..., None] * messages).sum(1)
    return np.maximum(z @ p["weight"] + p["bias"], 0) @ p["output.weight"] + p["output.bias"]


def gated(a, x, p, features, num_edge_features, aggregate="sum"):
    own, value, to, source = x @ p["weight"]
    scores = to[:, None] + source + (features @ p["edge_input.weight"] if num_edge_features else 0)
    gates = (a != 0)[..., None] / (1 + np.exp(-scores))
    total = gates.sum(axis=1) + 1e-6 if aggregate == "mean" else 1
    return own + (gates * value).sum(axis=1) / total + p["bias"]
