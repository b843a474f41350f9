"""Degree normalization of `[B, E, 1]` edge weights, D^-1/2 S D^-1/2 or D⁻¹ S, and its gradient.

A node of degree 0 gets the scale 0.
"""

from typing import NamedTuple

import numpy as np

from ....graph.operator import Edges
from ..runtime.compiling import Dense2, Dense3, Indices, Kernel
from ..runtime.simd import address, at
from ..runtime.threads import launch, parts_for, share


class _Job(NamedTuple):
    sources: Indices
    targets: Indices
    values: Dense3
    is_symmetric: bool
    scales: Dense2


def normalised(edges: Edges, values: np.ndarray, is_symmetric: bool) -> tuple[np.ndarray, ...]:
    """The normalized weights, and each node's scale: its entry of D^-1/2 or D⁻¹."""
    out = np.empty_like(values)
    scales = np.zeros((len(values), edges.num_targets), values.dtype)
    launch(_forward, out.dtype, _parts(values), _job(edges, values, is_symmetric, scales), out)
    return out, scales


def gradient(
    edges: Edges, values: np.ndarray, is_symmetric: bool, scales: np.ndarray, grad: np.ndarray
) -> np.ndarray:
    out = np.empty_like(values)
    job = _job(edges, values, is_symmetric, scales)
    launch(_backward, out.dtype, _parts(values), job, grad, np.zeros_like(scales), out)
    return out


def _job(edges: Edges, values: np.ndarray, is_symmetric: bool, scales: np.ndarray) -> _Job:
    sources = np.ascontiguousarray(edges.sources)
    targets = np.ascontiguousarray(edges.targets)
    return _Job(sources, targets, values, is_symmetric, scales)


def _parts(values: np.ndarray) -> int:
    # The kernels scatter to nodes, so a sample cannot be split among threads.
    return min(parts_for(64 * values.size), len(values))


@Kernel
def _forward(part: int, parts: int, job: _Job, out: Dense3) -> None:
    sources = address(job.sources)
    targets = address(job.targets)
    count = out.shape[1]
    nodes = job.scales.shape[1]
    start, stop = share(len(out), part, parts)
    for sample in range(start, stop):
        values = at(address(job.values), sample * count)
        result = at(address(out), sample * count)
        scale = at(address(job.scales), sample * nodes)
        for edge in range(count):
            scale[targets[edge]] += values[edge]
        for node in range(nodes):
            if scale[node] != 0:
                divisor = np.sqrt(scale[node]) if job.is_symmetric else scale[node]
                scale[node] = 1 / divisor
        for edge in range(count):
            value = values[edge] * scale[targets[edge]]
            if job.is_symmetric:
                value *= scale[sources[edge]]
            result[edge] = value


@Kernel
def _backward(part: int, parts: int, job: _Job, grad: Dense3, sums: Dense2, out: Dense3) -> None:
    sources = address(job.sources)
    targets = address(job.targets)
    count = out.shape[1]
    nodes = job.scales.shape[1]
    start, stop = share(len(out), part, parts)
    for sample in range(start, stop):
        values = at(address(job.values), sample * count)
        result = at(address(out), sample * count)
        scale = at(address(job.scales), sample * nodes)
        total = at(address(sums), sample * nodes)
        for edge in range(count):
            direct = address(grad)[sample * count + edge] * scale[targets[edge]]
            if job.is_symmetric:
                direct *= scale[sources[edge]]
                total[sources[edge]] += direct * values[edge]
            total[targets[edge]] += direct * values[edge]
            result[edge] = direct
        for node in range(nodes):  # The chain rule, from log(scale) to the degree.
            if job.is_symmetric:
                total[node] *= scale[node] * scale[node] / 2
            else:
                total[node] *= scale[node]
        for edge in range(count):
            result[edge] -= total[targets[edge]]
