"""The rules that all tables share."""

import gzip
import os
from pathlib import Path

import numpy as np
import pytest

from paddle_gcn import files
from paddle_gcn.data import tables
from paddle_gcn.data.labels import tidy_labels
from paddle_gcn.notices import collected


def read(text, name="t.csv"):
    Path(name).write_bytes(gzip.compress(text.encode()) if name.endswith("GZ") else text.encode())
    return tables.Table.read(Path(name), lambda cells: True, None)


def test_a_gzipped_table_is_the_plain_one_and_a_damaged_one_is_named():
    text = "a;b\n1,5;é\n2;x\n"
    assert list(read(text, "t.CSV.GZ").rows()) == list(read(text).rows()) != []
    os.truncate("t.CSV.GZ", 20)
    with pytest.raises(ValueError, match="cannot unpack t.CSV.GZ"):
        tables.Table.read(Path("t.CSV.GZ"), bool, None)


@pytest.mark.parametrize("name", ["t.csv", "t.csv.GZ"])
def test_each_limit_is_named(name, monkeypatch):
    with pytest.raises(ValueError, match="line 3: a cell is longer than 131,072"):
        list(read(f"a,b\n1,2\n3,{'x' * 140_000}\n", name).rows())
    monkeypatch.setattr(tables, "_MOST_BYTES", 1 << 20)
    with pytest.raises(ValueError, match="limit of 1 MiB"):
        read("a,b\n" * 300_000, name)


def test_a_column_is_found_by_name_and_from_either_end():
    table = read("x1,1,Last Name,\n1,2,3,\n")
    found = [table.chosen(name, "o") for name in ("1", "2", "-1", "-3", "last_name")]
    assert found == [1, 1, 2, 0, 2]
    for name in ("-4", "0", "+1"):
        with pytest.raises(ValueError, match="has no column"):
            table.chosen(name, "o")


@pytest.mark.parametrize(
    ("separator", "cells", "values", "is_guess"),
    [
        (",", ["7", "(5)", "(6)"], [7, -5, -6], True),
        (";", ["987", "1,234"], [987, 1.234], True),
        (";", ["987", "1.234"], [987, 1.234], True),
        (";", ["0,5", "1,234"], [0.5, 1.234], False),
        (";", ["0.5", "1.234"], [0.5, 1.234], False),
        (",", ["987", "1.234"], [987, 1.234], False),
    ],
)
def test_a_guessed_number_gets_one_note(separator, cells, values, is_guess):
    table = read("\n".join(f"{cell}{separator}x" for cell in ["a", *cells]))
    with collected(quiet=True) as notes:
        np.testing.assert_allclose(table.numbers(cells, lambda n: (n + 2, "a")), values)
    assert [f"line 3: a is {cells[1]!r}" in text for text in notes] == [True] * is_guess


def test_labels_that_differ_only_between_their_words_are_named():
    labels = ["ankle boot", "Ankle_Boot", "1-2", "12", "A-", "A", "T shirt", "tshirt"]
    with collected(quiet=True) as notes:
        assert tidy_labels("t", labels) == labels
    assert len(notes) == 2 and "'ankle boot', 'Ankle_Boot'" in notes[0] and "tshirt" in notes[1]


def test_files_that_belong_together_stay_old_if_one_cannot_be_written(monkeypatch):
    def fills_up(_):
        if done:
            raise OSError(28, "No space left on device")
        done.append(True)

    done, paths = [], [Path("m.json"), Path("m.pdiparams")]
    files.write_together(dict.fromkeys(paths, b"old"))
    monkeypatch.setattr(os, "fsync", fills_up)
    with pytest.raises(OSError, match="m.pdiparams: No space"):
        files.write_together(dict.fromkeys(paths, b"new"))
    assert [path.read_bytes() for path in sorted(Path().iterdir())] == [b"old"] * 2
