"""All that was inferred about a TU data set."""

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

    # A run's config has these already.
    objective: str = DEFAULT
    class_names: list[str] = []  # Empty if the labels decide them.
    uses_degrees: bool = False  # As the features, in place of the nodes' labels and attributes.

    def stored(self) -> dict[str, Any]:
        """What `read_with` holds."""
        own = GraphSchema(encoding=self.encoding, decimal=self.decimal, targets=self.targets)
        return dict(msgspec.to_builtins(own))
