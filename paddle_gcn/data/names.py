"""The usual names of columns and splits, and when two names are the same."""

import re
import unicodedata

TRAIN, VALIDATION, TEST = SPLITS = ("train", "validation", "test")

# In the form that `column_key` gives, and in order of preference.
SURE_LABEL_COLUMNS = (
    "label", "labels", "class", "classlabel", "classname", "classification", "标签", "类别",
)  # fmt: skip
LABEL_COLUMNS = (*SURE_LABEL_COLUMNS, "target", "digit", "y", "category", "classid", "classvalue")
ID_COLUMNS = ("id", "nodeid", "node", "vertexid", "vertex", "imageid", "name", "编号", "节点")
ROW_NUMBER_COLUMNS = ("index", "unnamed0")
SPLIT_COLUMNS = ("split", "part", "set", "subset", "partition", "usage")

_SPLIT_WORDS = {
    TRAIN: "train|training|训练|训练集",
    TEST: "test|testing|publictest|privatetest|测试|测试集",
    VALIDATION: "val|valid|validation|dev|eval|验证|验证集",
}
_SUM_WORDS = re.compile("(grand)?totals?|sum|summe|gesamt|average|mean|合计|总计|平均")


def plain_name(name: str) -> str:
    """A name without its letter case, width and separators."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name))).casefold()


def column_key(name: str) -> str:
    """A column's plain name, without a remark in brackets at its end."""
    before, bracket, _ = name.partition("(")
    if bracket and name.endswith(")"):
        return plain_name(before)
    return plain_name(name)


def split_word(word: str) -> str | None:
    """The split that a whole word stands for, such as "validation" for "Dev" or "val_set"."""
    plain = re.sub("(set|data|split)$", "", plain_name(word))
    return next((split for split in SPLITS if re.fullmatch(_SPLIT_WORDS[split], plain)), None)


def split_in_name(name: str) -> str | None:
    """The split that a file's or a folder's name mentions, such as "test" for "seg_test"."""
    for split, words in _SPLIT_WORDS.items():
        if re.search(f"(?<![a-z])({words})(set|data|(?![a-z]))", name.lower()):
            return split
    return None


def is_sum_name(name: str) -> bool:
    """Whether a row of this name is a total or a mean that a spreadsheet adds below the data."""
    return bool(_SUM_WORDS.fullmatch(plain_name(name)))
