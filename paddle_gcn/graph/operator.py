"""Sparse matrices as plain arrays, and the normalisations that layers apply to them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

T = TypeVar("T")
AnyOperator = TypeVar("AnyOperator", bound="Operator")

MAX_ENTRIES = 2**31 - 1


@dataclass(eq=False)
class Cache:
    """Caches values that are derived from an immutable object, for as long as the object lives."""

    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def cached(self, key: Hashable, build: Callable[..., T], *arguments: Any) -> T:
        """The value under `key`, which `build(*arguments)` gives at first. None is never cached."""
        found = self._derived.get(key)
        if found is None:
            # If several threads build it at once, all of them get the first result.
            found = self._derived.setdefault(key, build(*arguments))
        return found

    def __deepcopy__(self, memo: dict[int, object]) -> Cache:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_derived": {}}


class GridBlocks(NamedTuple):
    """The `size` × `size` blocks of a pixel grid. Those at the far edges may be short."""

    height: int
    width: int
    size: int


@dataclass(eq=False)
class Edges(Cache):
    """Edge e leads from `sources[e]` to `targets[e]`. Both are int32, in range and in any order.

    The fields are arrays and ints here, and tensors in the subclass `TracedEdges`.
    """

    sources: Any
    targets: Any
    num_sources: Any
    num_targets: Any
    # Set if the edges lead from each pixel to its block. Edges derived from these have none.
    blocks: GridBlocks | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if max(len(self.sources), self.num_sources, self.num_targets) > MAX_ENTRIES:
            raise ValueError(f"an operator may have at most {MAX_ENTRIES:,} rows and entries")

    @property
    def count(self) -> Any:
        return len(self.sources)

    # `TracedEdges` overrides these three with their forms for tensors.

    def arange(self, count: Any) -> Any:
        return np.arange(count, dtype=np.int32)

    def join(self, first: Any, second: Any) -> Any:
        return np.concatenate([first, second])

    def where(self, is_kept: Any) -> Edges:
        return replace(self, sources=self.sources[is_kept], targets=self.targets[is_kept])

    def reversed(self) -> Edges:
        ends = self.targets, self.sources, self.num_targets, self.num_sources
        return self.cached("reversed", lambda: type(self)(*ends))

    def into_targets(self) -> Edges:
        """From each edge to its target, so that a sum over nodes can add per-edge values."""

        def build() -> Edges:
            return replace(self, sources=self.arange(self.count), num_sources=self.count)

        return self.cached("into targets", build)

    def with_loops(self, terms: int = 1) -> Edges:
        """These edges, followed by a self-loop at each target.

        With two terms, the self-loops are the first term and these edges are the second.
        """

        def build() -> Edges:
            nodes = self.arange(self.num_targets)
            rows = self.join(self.targets * terms + (terms - 1), nodes * terms)
            sources = self.join(self.sources, nodes)
            return type(self)(sources, rows, self.num_sources, self.num_targets * terms)

        return self.cached(("loops", terms), build)

    def fanned_out(self, count: int) -> Edges:
        """Split each source into `count` consecutive sources, and each edge into as many edges."""

        def build() -> Edges:
            steps = self.arange(count)
            sources = (self.sources[:, None] * count + steps).reshape([-1])
            targets = (self.targets[:, None] + 0 * steps).reshape([-1])
            return type(self)(sources, targets, self.num_sources * count, self.num_targets)

        return self.cached(("fanned out", count), build)

    def with_single_loops(self) -> Edges:
        """The edges of A + I: each node has exactly one loop."""
        return self.cached(
            "single loops", lambda: self.where(self.sources != self.targets).with_loops()
        )


@dataclass(eq=False)
class Operator(Cache):
    """K sparse `[N, M]` matrices S₁ … Sₖ, interleaved: row `i·K + k` is row i of Sₖ.

    So one product with an `[M, C]` signal, reshaped to `[N, K·C]`, is `[S₁X ‖ … ‖ SₖX]`.
    Edge e is the entry `values[e]`, in the row `targets[e]`. Repeated entries add up.
    """

    edges: Edges
    values: Any
    terms: int = 1
    is_constant: ClassVar[bool] = True  # Only then can a kernel take the values as an array.

    # Like `cached`, for results that need the values in NumPy. It gives None if they are a tensor.
    precomputed: ClassVar[Callable[..., Any]] = Cache.cached

    @classmethod
    def from_matrix(cls, matrix: sparse.sparray) -> Operator:
        entries = sparse.coo_array(matrix)
        columns, rows = (ends.astype(np.int32, copy=False) for ends in (entries.col, entries.row))
        edges = Edges(columns, rows, int(entries.shape[1]), int(entries.shape[0]))
        return cls(edges, entries.data.astype(np.float64, copy=False))

    @staticmethod
    def stacked(terms: Sequence[Operator | None]) -> Operator:
        """One operator whose terms are the given ones, which have one shape. None stands for I."""
        like = next(term.edges for term in terms if term is not None)
        count = len(terms)
        nodes = like.arange(like.num_targets)
        identity = Operator(replace(like, sources=nodes, targets=nodes), np.ones(len(nodes)))
        parts = [identity if term is None else term for term in terms]
        sources = np.concatenate([part.edges.sources for part in parts])
        rows = np.concatenate([part.edges.targets * count + k for k, part in enumerate(parts)])
        edges = Edges(sources, rows, like.num_sources, like.num_targets * count)
        return Operator(edges, np.concatenate([part.values for part in parts]), count)

    def to_matrix(self) -> sparse.csr_array:
        edges = self.edges
        shape = edges.num_targets, edges.num_sources
        matrix = sparse.csr_array((self.values, (edges.targets, edges.sources)), shape=shape)
        matrix.eliminate_zeros()
        return matrix

    @property
    def num_targets(self) -> Any:
        """N, the rows of one term."""
        if self.terms == 1:
            return self.edges.num_targets
        return self.edges.num_targets // self.terms

    def transposed(self) -> Operator:
        """S₁ᵀ … Sₖᵀ."""

        def build() -> Operator:
            if self.terms == 1:
                return replace(self, edges=self.edges.reversed())
            nodes, term = np.divmod(self.edges.targets, self.terms)
            rows = self.edges.sources * self.terms + term
            num_rows = self.edges.num_sources * self.terms
            return replace(self, edges=Edges(nodes, rows, self.num_targets, num_rows))

        return self.cached("transposed", build)

    def split(self, kinds: np.ndarray) -> Operator:
        """One term for each type of edge. `kinds` gives the type of each edge, from 0."""
        terms = int(kinds.max()) + 1
        edges = self.edges
        rows = edges.targets * terms + kinds.astype(np.int32)
        edges = replace(edges, targets=rows, num_targets=edges.num_targets * terms)
        return replace(self, edges=edges, terms=terms)

    def scaled(self: AnyOperator, factors: Any) -> AnyOperator:
        """Multiply the values by one number, or by a factor for each edge."""
        return replace(self, values=self.values * factors)

    def plus_identity(self: AnyOperator, weight: float = 1.0) -> AnyOperator:
        """S + weight · I."""
        if weight == 0:
            return self
        return self.plus_diagonal(self.per_node(weight))

    def plus_diagonal(self: AnyOperator, diagonal: Any) -> AnyOperator:
        return replace(
            self, edges=self.edges.with_loops(), values=self.values_followed_by(diagonal)
        )

    def after_identity(self: AnyOperator) -> AnyOperator:
        """The two terms I and S."""
        values = self.values_followed_by(self.per_node(1.0))
        return replace(self, edges=self.edges.with_loops(terms=2), values=values, terms=2)

    def symmetric(self: AnyOperator) -> AnyOperator:
        """D^-1/2 S D^-1/2."""
        scale = self.degree_power(-0.5)
        return self.scaled(self.at_targets(scale) * self.at_sources(scale))

    def row_mean(self: AnyOperator) -> AnyOperator:
        """D⁻¹ S."""
        return self.scaled(self.at_targets(self.degree_power(-1)))

    def renormalized(self: AnyOperator) -> AnyOperator:
        """D̃^-1/2 (S + I) D̃^-1/2."""
        return self.plus_identity().symmetric()

    def laplacian(self: AnyOperator) -> AnyOperator:
        """I − D^-1/2 S D^-1/2."""
        return self.symmetric().scaled(-1).plus_identity()

    def degree_power(self, exponent: float) -> Any:
        return self.power(self.degrees(), exponent)

    # The methods above are built from those below. `ops.LearnedOperator` has them for tensors.

    def degrees(self) -> Any:
        sums = np.bincount(self.edges.targets, self.values, self.edges.num_targets)
        return sums.astype(float, copy=False)

    def power(self, degrees: Any, exponent: float) -> Any:
        """A node of degree 0 scales by 0."""
        return np.power(degrees, exponent, out=np.zeros_like(degrees), where=degrees != 0)

    def at_sources(self, node_values: Any) -> Any:
        return node_values.take(self.edges.sources, axis=0)

    def at_targets(self, node_values: Any) -> Any:
        return node_values.take(self.edges.targets, axis=0)

    def per_node(self, value: float) -> Any:
        return np.full(self.edges.num_targets, value)

    def values_followed_by(self, more: Any) -> Any:
        return np.concatenate([self.values, more])


def membership(groups: np.ndarray) -> Operator:
    """The `[groups, N]` matrix with a 1 where a node is in a group."""
    nodes = np.arange(len(groups), dtype=np.int32)
    edges = Edges(nodes, groups.astype(np.int32), len(groups), int(groups.max()) + 1)
    return Operator(edges, np.ones(len(groups)))
