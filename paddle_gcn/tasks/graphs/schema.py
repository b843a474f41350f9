"""The schema of a TU data set: everything that was inferred about its files."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from ...data.cells import Decimal
from ...objectives import DEFAULT

TargetFile = Literal["graph_labels", "graph_attributes"]


class GraphSchema(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    encoding: str | None = None
    decimal: Decimal | None = None  # Without one, each file's separators settle it.
    targets: TargetFile | None = None

    # These are filled in from the run's config.
    objective: str = DEFAULT
    class_names: list[str] = []  # Empty if the labels decide them.
    uses_degrees: bool = False  # Whether degrees replace node labels and attributes as features.

    def stored(self) -> dict[str, Any]:
        """The part of the schema that a run stores as `read_with`."""
        stored = GraphSchema(encoding=self.encoding, decimal=self.decimal, targets=self.targets)
        return dict(msgspec.to_builtins(stored))
