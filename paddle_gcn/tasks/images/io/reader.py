"""Infer an image data set's schema once, and then read the data by that schema."""

from pathlib import Path

import numpy as np
from msgspec.structs import replace

from ..decoding import Pictures, in_bytes, infer_decoding
from .arrays import read_idx, read_npz, read_samples
from .flat_rows import are_colour_rows, as_images, infer_pixel_order
from .folders import read_class_folders
from .idx import find_idx_files
from .list_schema import infer_lists
from .lists import read_lists
from .pixel_table import infer_pixel_table, read_pixel_table
from .schema import TABLE_OPTIONS, ImageSchema
from .source import Examples, Source, WrittenSplit, is_table
from .targets import labelled, unlabelled


def infer_schema(source: Source, given: ImageSchema) -> ImageSchema:
    """Fill in everything that `given` leaves open. Ambiguous data is refused."""
    schema = _with_layout(source, given)
    splits = _examples(source, schema).splits
    groups = [split.pictures for split in splits if len(split.targets)]
    for pictures in groups:
        if isinstance(pictures, np.ndarray) and are_colour_rows(pictures):
            order = schema.pixel_order or infer_pixel_order(source.origin, pictures)
            schema = replace(schema, pixel_order=order)
    groups = [_shaped(source, pictures, schema) for pictures in groups]
    schema = schema.with_decoding(infer_decoding(source.origin, groups, schema.decoding))
    if schema.layout == "pixel_table" and not (schema.white or schema.whites):
        # Text has no dtype, so store the white level for the tables that the run reads later.
        return replace(schema, white=255.0)
    return schema


def read(source: Source, schema: ImageSchema) -> Examples:
    """The examples of each split. Arrays come as bytes, and files are decoded later."""
    splits, names = _examples(source, schema)
    converted = []
    for split in splits:
        if len(split.targets):
            images = _shaped(source, split.pictures, schema)
            split = split._replace(pictures=in_bytes(images, schema))
        converted.append(split)
    return Examples(converted, names)


def _shaped(source: Source, pictures: Pictures, schema: ImageSchema) -> Pictures:
    if isinstance(pictures, np.ndarray):
        return as_images(source.origin, pictures, schema)
    return pictures


def _with_layout(source: Source, given: ImageSchema) -> ImageSchema:
    if _describes(given, source):
        return given
    schema = _infer_layout(source, given)
    options = [name for name in TABLE_OPTIONS if getattr(given, name)]
    if options and not schema.tables and not source.classes:
        raise ValueError(f"{options[0]}= is for a table, such as a .csv file")
    return schema


def _describes(schema: ImageSchema, source: Source) -> bool:
    """Whether the schema already lists the source's tables, so that nothing is left to infer."""
    if not (schema.tables and source.is_path):
        return False
    return all(is_table(source.root / table.file) for table in schema.tables)


def _infer_layout(source: Source, given: ImageSchema) -> ImageSchema:
    schema = given.without_files()
    if not source.is_path:
        return replace(schema, layout="samples")
    path = source.path
    if path.is_dir():
        is_folder = given.layout == "folder" or _idx_files(source)
        if is_folder:
            return replace(schema, layout="folder")
        return infer_lists(source, schema) or replace(schema, layout="folder")
    if is_table(path):
        if given.layout == "pixel_table":
            return infer_pixel_table(source, schema)
        return infer_lists(source, schema) or infer_pixel_table(source, schema)
    if path.suffix.lower() == ".npz":
        return replace(schema, layout="npz")
    raise ValueError(
        f"{path} is not a .npz or .csv file; for images or IDX files, give their folder"
    )


def _idx_files(source: Source) -> list[Path]:
    return find_idx_files(source.path) or find_idx_files(source.path / "raw") or []


def _read_folder(source: Source, schema: ImageSchema) -> list[WrittenSplit]:
    files = _idx_files(source)
    if files:
        return read_idx(files)
    return read_class_folders(source, schema)


_READERS = {
    "folder": _read_folder,
    "lists": read_lists,
    "pixel_table": read_pixel_table,
    "npz": read_npz,
    "samples": read_samples,
}


def _examples(source: Source, schema: ImageSchema) -> Examples:
    """The examples with their raw values. They are cached, since `infer_schema` needs them too."""
    if source.examples is None:
        splits = _READERS[str(schema.layout)](source, schema)
        source.tables.clear()  # Their text may be larger than the images.
        if source.needs_labels:
            source.examples = labelled(source, splits, schema)
        else:
            source.examples = unlabelled(splits)
    return source.examples
