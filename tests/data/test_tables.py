"""The rules that all tables and their cells share."""

import gzip
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paddle_gcn.data import tables, text
from paddle_gcn.data.labels import Written, tidy_labels
from paddle_gcn.data.names import column_key, split_in_name, split_word
from paddle_gcn.notices import collected
from paddle_gcn.objectives import objective_named

NAN = np.nan


def table_of(content, name="t.csv", **options):
    content = content.encode() if isinstance(content, str) else content
    Path(name).write_bytes(gzip.compress(content) if name.endswith("GZ") else content)
    return tables.Table.open(Path(name), lambda cells: "a" in cells, **options)


def cells_of(table):
    return [list(row) for row in zip(*table.read().texts.values(), strict=True)]


@given(
    separator=st.sampled_from(",;\t| "),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    title=st.sampled_from([[], ["Survey", ""], ["```"]]),
    extra=st.sampled_from(["", "   ", "header", "separators"]),
    mark=st.sampled_from(".,"),
    at_once=st.sampled_from([4, 1000]),
)
def test_a_table_as_people_save_it(separator, newline, encoding, title, extra, mark, at_once):
    rows = [["a", "b", "name"], ["1", f'"0{mark}5"', "é"], ["-2", "NA", '"x y"'], ["3", "7", "007"]]
    lines = [separator.join(row) for row in rows]
    lines.insert(2, {"header": lines[0], "separators": separator * 2}.get(extra, extra))
    table = table_of(newline.join([*title, *lines]).encode(encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "_CELLS_AT_ONCE", at_once)
        found = table.read(numbers=[0, 1])
    np.testing.assert_array_equal(found.numbers, [[1, 0.5], [-2, NAN], [3, 7]])
    assert found.texts[2].tolist() == ["é", "x y", "007"]
    assert (found.lines - len(title)).tolist() == [2, 4, 5]


def test_a_gzipped_table_is_the_plain_one_and_a_damaged_one_is_named():
    content = "a;b\n1,5;é\n2;x\n"
    assert cells_of(table_of(content, "t.CSV.GZ")) == [["1,5", "é"], ["2", "x"]]
    os.truncate("t.CSV.GZ", 20)
    with pytest.raises(ValueError, match="cannot unpack t.CSV.GZ"):
        tables.Table.open(Path("t.CSV.GZ"), bool)


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("gb18030", "苹果"), ("cp1251", "кот"), ("cp932", "ねこ"), ("latin1", "é")],
)
def test_an_encoding_is_stated_and_never_guessed(encoding, word):
    content = f"a,b\n1,{word}\n".encode(encoding)
    with pytest.raises(ValueError, match="t.csv, line 2: .* encoding= .* such as gb18030"):
        table_of(content)
    assert cells_of(table_of(content, encoding=encoding)) == [["1", word]]
    assert cells_of(table_of(f"a,b\n1,{word}".encode("utf-8-sig"), encoding=encoding))[0][1] == word


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('a,b\n1,"x\ny"\n\nz,w', "line 5: a is 'z', which is not a number"),
        ("a,b\n1,2\ninf,2", "line 3: a is 'inf'"),
        ("a,b\n1,2\n3,4,5", "line 3: 3 cells, but the header has 2"),
        ("a,b\n" + "1,2\n" * 99 + "3,4,5,6,7", "line 101: 5 cells"),
        ('a,b\n1,2\n3,"4\n5,6', "line 3: a quote is not closed"),
        (f"a,b\n1,2\n3,{'x' * 140_000}\n", "line 3: a cell is longer than 131,072"),
        ("a,b\n1,2".encode("utf-16-le"), "not a text table"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_mistake_is_named_with_its_line(content, message):
    with pytest.raises(ValueError, match=message):
        table_of(content).read(numbers=[0])


@pytest.mark.parametrize("name", ["t.csv", "t.csv.GZ"])
def test_too_much_text_is_refused(name, monkeypatch):
    monkeypatch.setattr(text, "MAX_TEXT_BYTES", 1 << 20)
    with pytest.raises(ValueError, match="limit of 1 MiB"):
        table_of("a,b\n" * 300_000, name)


def test_a_column_is_found_by_name_and_from_either_end():
    table = table_of("a,1,Last Name (cm),\n1,2,3,\n")
    found = [table.chosen(name, "o") for name in ("1", "2", "-1", "-3", "last_name")]
    assert found == [1, 1, 2, 0, 2]
    for name in ("-4", "0", "+1"):
        with pytest.raises(ValueError, match="has no column"):
            table.chosen(name, "o")
    assert table_of("a,b").read(numbers=[0]).numbers.shape == (0, 1)
    assert column_key("(" * 100_000) == ""


@pytest.mark.parametrize(
    ("separator", "cells", "decimal", "values"),
    [
        (",", ["7", "(5)", "TRUE", "5%"], None, [7, -5, 1, 0.05]),
        (",", ["987", "1.234"], None, [987, 1.234]),
        (",", ["0.5", '"1,234"'], None, [0.5, 1234]),
        (",", ['"0,5"', '"1,234"'], None, [0.5, 1.234]),
        (",", ["987", '"1,234"'], None, None),
        (";", ["987", "1,234"], None, None),
        (";", ["987", "1.234"], None, None),
        (";", ["0,5", "0.5", "1.234"], None, None),
        (";", ["987", "1.234"], "comma", [987, 1234]),
        (";", ["987", "1.234"], "point", [987, 1.234]),
        (";", ["0,5", "1,234", "1.234", "1.234,5"], None, [0.5, 1.234, 1234, 1234.5]),
        (";", ["0.5", "1.234"], None, [0.5, 1.234]),
    ],
)
def test_other_numbers_settle_the_decimal_mark(separator, cells, decimal, values):
    table = table_of("\n".join(f"{cell}{separator}x" for cell in ["a", *cells]), decimal=decimal)
    if values is None:
        with pytest.raises(ValueError, match="ambiguous.*decimal=point or decimal=comma"):
            table.read(numbers=[0])
    else:
        np.testing.assert_allclose(table.read(numbers=[0]).numbers[:, 0], values, 1e-6)


def test_splits_have_one_vocabulary():
    assert list(map(split_word, ["Training", "val_set", "PublicTest", "验证集", "trainer"])) == [
        "train", "validation", "test", "validation", None,
    ]  # fmt: skip
    names = ["seg_test", "trainset2", "dev.csv", "contest", "value"]
    assert list(map(split_in_name, names)) == ["test", "train", "validation", None, None]


def test_labels_that_differ_only_between_their_words_are_named():
    labels = ["ankle boot", "Ankle_Boot", "1-2", "12", "A-", "A", "T shirt", "tshirt"]
    with collected(quiet=True) as notes:
        assert tidy_labels("t", labels) == labels
    assert len(notes) == 2 and "'ankle boot', 'Ankle_Boot'" in notes[0] and "tshirt" in notes[1]


def read(objective, cells, known=(), **more):
    written = Written("t", np.array(cells, object)[:, None], ["y"], **more)
    return objective_named(objective).read(written, known)


@pytest.mark.parametrize(
    "cells",
    [
        ["cat dog", "dog", "", "NA"],
        ["['cat', 'dog']", "['dog']", "[]", "nan"],
        ['["cat","dog"]', '["DOG"]', "", "unknown"],
        ["cat，dog", "Dog", "", "?"],
        ["{cat|dog}", "dog;", "", "n/a"],
    ],
)
def test_tags_follow_the_rules_of_classes(cells):
    targets, names = read("multilabel", [*cells, cells[0]])
    assert names == ["cat", "dog"]
    np.testing.assert_array_equal(targets[:4], [[1, 1], [0, 1], [0, 0], [NAN, NAN]])


def test_a_list_of_numbers_is_a_vector_or_the_numbers_of_classes():
    for cells in (["0,1,1", "1,0,0"], ["[0 1 1]", "[1 0 0]"], ["false|true|true", "1|0|0"]):
        assert read("multilabel", cells)[0].tolist() == [[0, 1, 1], [1, 0, 0]]
    declared = {"0": "a", "1": "b", "2": "c"}
    targets, names = read("multilabel", ["1,2", "0"], declared=declared)
    assert (targets.tolist(), names) == ([[0, 1, 1], [1, 0, 0]], ["a", "b", "c"])
    assert read("multilabel", ["1", "0"], known=["0", "1", "2"])[0].tolist()[0] == [0, 1, 0]
    assert read("multilabel", ["True", "0"])[0].tolist() == [[1], [0]]
    with pytest.raises(ValueError, match="2 labels, but most rows have 3"):
        read("multilabel", ["0,1,1", "0,1,1", "0,1"])
    targets, _ = read("regression", ["[0.5, 2]", "NA", "[1, nan]"])
    np.testing.assert_array_equal(targets, [[0.5, 2], [NAN, NAN], [1, NAN]])


def test_a_declared_class_is_a_class_and_a_list_of_several_is_none():
    cells = ["good", "missing", "bad"]
    assert read("classification", cells)[1] == ["bad", "good"]
    assert len(read("classification", cells, declared={name: name for name in cells})[1]) == 3
    assert read("classification", ["['a']", "b"])[1] == ["a", "b"]
    with pytest.raises(ValueError, match="list of labels.*objective=multilabel"):
        read("classification", ["['a', 'b']", "b"])


@pytest.mark.parametrize("stray", ["2", "0.5"])
def test_a_stray_number_among_flags_is_no_tag(stray):
    with pytest.raises(ValueError, match="example 2: y is .*write 0 or 1"):
        read("multilabel", ["0", "1", stray, "1"])


@pytest.mark.parametrize(
    ("row", "dtype"),
    [
        ("3;255; y", "uint8"),
        ("3;256;y", "float32"),
        ("3;1,5;y", "float32"),
        ("3;-1;y", "float32"),
        ('3;4;"y"', "float32"),
        ("\r\n3;4;y", "float32"),
        ("0;1;a", "float32"),
    ],
)
def test_plain_bytes_are_read_as_bytes_with_the_same_values(row, dtype):
    table = table_of(f"Title\r\n0;1;a\r\n1;2;x\r\n{row}\r\n5;6;z\r\n\r\n")
    fast = table.read_pixels([1, 0], [2])
    usual = table.read([1, 0], [2])
    assert fast.numbers.dtype == dtype and fast.numbers.tolist() == usual.numbers.tolist()
    assert fast.lines.tolist() == usual.lines.tolist()
    assert fast.texts[2].tolist() == usual.texts[2].tolist()
