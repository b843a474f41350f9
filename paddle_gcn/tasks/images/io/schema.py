"""Everything that was inferred or chosen about an image data set. A run's `read_with`."""

from __future__ import annotations

from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from ....data.cells import Decimal
from ....data.pictures import Decoding
from ....data.reading import Reading

# A "folder" holds class folders or IDX files, and "samples" are a data set in Python.
Layout = Literal["folder", "lists", "pixel_table", "npz", "samples"]

TABLE_OPTIONS = "encoding", "decimal", "label_column", "ignore_columns"
OPTIONS = *TABLE_OPTIONS, "white", "bands", "pixel_order"


class TableSchema(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One list or table. A column is given by its name, or else by its number from 1."""

    file: str
    form: Literal["header", "no_header", "lines"]  # A line is a path, followed by its labels.
    decimal: Decimal | None = None
    picture_column: str | None = None
    label_columns: tuple[str, ...] = ()
    split_column: str | None = None
    other_columns: tuple[str, ...] = ()  # In a pixel table, the columns that are not read.


class ImageSchema(
    Decoding, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True
):
    """`infer_schema` fills in what is None or empty, and keeps the rest."""

    layout: Layout | None = None
    tables: tuple[TableSchema, ...] = ()
    class_list: str | None = None  # The file that names the classes.
    pixel_order: Literal["interleaved", "planar"] | None = None

    # What the user chose.
    encoding: str | None = None
    decimal: Decimal | None = None
    label_column: str | list[str] | None = None
    ignore_columns: tuple[str, ...] = ()

    # The reading rules. New runs use the defaults, and a run of an older format keeps its own.
    validation_split: Literal["read", "only_as_test", "ignored"] = "read"
    unnamed_split: Literal["train", "everything"] = "train"  # Such as x and y beside x_test.
    obeys_split_column: bool = True
    keeps_repeats: bool = False  # Whether a file that is listed twice is two examples.
    keeps_sums: bool = False  # Whether a row that sums up the others is an image.
    has_verbatim_tags: bool = False  # Whether brackets and NA in a cell of tags are plain text.

    @classmethod
    def from_builtins(cls, stored: dict[str, Any]) -> ImageSchema:
        return msgspec.convert(stored, cls)

    def as_builtins(self) -> dict[str, Any]:
        return msgspec.json.decode(msgspec.json.encode(self))

    @property
    def decoding(self) -> Decoding:
        return Decoding(**{name: getattr(self, name) for name in Decoding.__struct_fields__})

    def with_decoding(self, decoding: Decoding) -> ImageSchema:
        return replace(self, **asdict(decoding))

    def with_options(self, given: Reading) -> ImageSchema:
        """Apply the user's options. A table option also discards what was inferred of tables."""
        options = {name: getattr(given, name) for name in OPTIONS if getattr(given, name)}
        if given.ignore_columns:
            options["ignore_columns"] = tuple(given.ignore_columns)
        if options.keys() & set(TABLE_OPTIONS):
            options["tables"] = ()
        return replace(self, **options)

    def without_files(self) -> ImageSchema:
        return replace(self, layout=None, tables=(), class_list=None)

    def for_other_files(self) -> ImageSchema:
        return replace(self.without_files(), encoding=None, decimal=None)

    def reads_validation(self, has_test: bool) -> bool:
        if self.validation_split == "only_as_test":
            return not has_test
        return self.validation_split == "read"

    def has_rules_of(self, other: ImageSchema) -> bool:
        """Whether the two schemas have the same reading rules."""
        rules = (
            "validation_split", "unnamed_split", "obeys_split_column", "keeps_repeats",
            "keeps_sums", "has_verbatim_tags", "whites",
        )  # fmt: skip
        return all(getattr(self, rule) == getattr(other, rule) for rule in rules)
