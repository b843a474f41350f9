"""The one writer: whole files, no input touched, and nothing left behind."""

import csv
import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paddle_gcn import files
from paddle_gcn.data.csv_writing import to_csv

needs_posix = pytest.mark.skipif(os.name != "posix", reason="links and modes need POSIX")

DIES_AT_A_RENAME = """
import os, sys
from pathlib import Path
from paddle_gcn import files

def replace(self, target, real=Path.replace, left=iter(range(int(sys.argv[1]), -1, -1))):
    return real(self, target) if next(left) else os._exit(9)

Path.replace = replace
files.write_together({Path("a"): b"new", Path("b"): b"new"})
"""


@needs_posix
@pytest.mark.parametrize(
    "spelling", ["home/in", "~/in", "missing/../home/in", "soft", "hard", "door/in", "deep/../in"]
)
def test_an_input_is_known_by_any_spelling(spelling):
    Path("home/inner").mkdir(parents=True)
    source = Path("home/in")
    source.write_bytes(b"mine")
    os.link(source, "hard")
    for link, target in (("soft", source), ("door", "home"), ("deep", "home/inner")):
        os.symlink(target, link)
    for out, given_input in ((Path(spelling), source), (source, Path(spelling))):
        with pytest.raises(ValueError, match="is an input"):
            files.write_together({out: b"new"}, inputs=[given_input])
        with pytest.raises(ValueError, match="exists"):
            files.write_together({out: b"new"}, overwrite=False)
    assert source.read_bytes() == b"mine" and not Path("missing").exists()


@needs_posix
def test_a_link_stays_a_link_and_a_private_file_private():
    Path("real").touch(0o600)
    os.symlink("real", "link")
    files.write_atomically(Path("link"), b"new")
    assert Path("link").is_symlink() and Path("real").read_bytes() == b"new"
    assert Path("real").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("renames", [0, 1, 2])
def test_a_killed_writer_mixes_nothing_and_the_next_tidies_up(renames):
    files.write_together({Path("a"): b"old", Path("b"): b"old"})
    assert subprocess.run([sys.executable, "-c", DIES_AT_A_RENAME, str(renames)]).returncode == 9
    assert len({path.read_bytes() for path in Path().glob("[ab]")}) == 1
    assert any(name.startswith(".") for name in os.listdir())
    files.write_atomically(Path("other"), b"")
    assert set(os.listdir()) <= {"a", "b", "other"}


def test_writers_at_once_do_not_mix():
    def write(number):
        content = bytes([number]) * 50_000
        files.write_together({Path("a"): content, Path("b"): content})
        return files.write_new("~/saved", "x", ".bin", content).read_bytes() == content

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(write, range(24)))
    assert Path("a").read_bytes() == Path("b").read_bytes()
    assert sorted(os.listdir()) == ["a", "b", "home"] and len(os.listdir("home/saved")) == 24


def test_a_file_that_appears_meanwhile_is_not_replaced_unasked():
    with (
        pytest.raises(ValueError, match="a exists"),
        files.replacing([Path("a")], overwrite=False) as (partial,),
    ):
        partial.write_bytes(b"slow")
        files.write_atomically(Path("a"), b"quick")
        assert partial.exists()
    assert os.listdir() == ["a"] and Path("a").read_bytes() == b"quick"


def test_a_file_that_windows_holds_open_keeps_its_companions(monkeypatch):
    def replace(self, target):
        if target.name == "a":
            raise PermissionError(13, "Access is denied")
        return real(self, target)

    files.write_together({Path("a"): b"old", Path("b"): b"old"})
    real = Path.replace
    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(OSError, match="cannot write a: Access"):
        files.write_together({Path("a"): b"new", Path("b"): b"new"})
    assert [path.read_bytes() for path in Path().iterdir()] == [b"old", b"old"]


@given(st.floats(allow_nan=False))
def test_a_number_in_a_table_stays_a_number(number):
    cells = [number, f"{number:.3g}", f"{number:+E}".replace("INF", "inf")]
    (row,) = csv.reader(io.StringIO(to_csv([[*cells, "-1e3+A1"]]).decode()))
    assert row == [*map(str, cells), "'-1e3+A1"]
