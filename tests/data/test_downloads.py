import hashlib
import itertools
import logging
import os
import shutil
import socket
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import pooch
import pytest
import requests
from helpers import write_idx, write_molecules

import paddle_gcn as pg
from paddle_gcn.data import sources
from paddle_gcn.tasks.images import mnist


@pytest.fixture
def served(mirror, monkeypatch):
    """A small stand-in for MNIST on the mirror, with its own checksums."""
    folder = mirror[0] / "mnist"
    write_idx(folder)
    md5s = tuple(hashlib.md5((folder / file).read_bytes()).hexdigest() for file in mnist._FILES)
    monkeypatch.setitem(mnist.SOURCES, "mnist", mnist.SOURCES["mnist"]._replace(md5s=md5s))
    return folder


def cached():
    return [path for top in ("cache", "home") for path in Path(top).rglob("*") if path.is_file()]


def test_mnist_downloads_once(served, mirror):
    assert len(pg.load_images("mnist").train_images) == 123
    assert len(pg.load_images("mnist", offline=True).test_images) == 123
    assert len(mirror[1]) == len(cached()) == 4


def test_offline_opens_no_connection(served, mirror):
    with pytest.raises(ValueError, match="downloads are off"):
        pg.load_images("mnist", offline=True)
    assert mirror[1] == []


def test_an_error_page_is_named_and_not_kept(served):
    (served / mnist._FILES[0]).write_text("<html>Log in</html>")
    with pytest.raises(ValueError, match="train-images.*wrong checksum"):
        pg.load_images("mnist")
    assert cached() == []


def test_paddles_cache_is_used_but_for_a_cut_off_file(served, mirror):
    cache = Path(shutil.copytree(served, Path.home() / ".cache/paddle/dataset/mnist"))
    os.truncate(cache / mnist._FILES[2], 100)
    pg.load_images("mnist")
    assert mirror[1] == [f"/mnist/{mnist._FILES[2]}"]


def test_a_missing_file_and_a_silent_server_give_way_to_the_next_mirror(served, monkeypatch):
    base = os.environ["PADDLE_GCN_MIRROR"]
    monkeypatch.delenv("PADDLE_GCN_MIRROR")
    monkeypatch.setattr(sources, "_TIMEOUT_SECONDS", (0.5, 0.5))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        mirrors = [f"http://127.0.0.1:{silent.getsockname()[1]}/", f"{base}/no/", f"{base}/mnist/"]
        path = sources.download("mnist", mnist._FILES[1], mirrors, None, offline=False)
    assert path.read_bytes() == (served / mnist._FILES[1]).read_bytes()


def test_only_the_unnamed_default_falls_back_to_the_sample(mirror, capsys):
    assert pg.load_images().name == "mnist-5k"
    assert "NOT full MNIST" in capsys.readouterr().err
    with pytest.raises(ValueError, match="cannot download"):
        pg.load_images("mnist")


def test_a_tu_set_downloads_and_a_bad_one_is_dropped(mirror):
    folder = mirror[0] / "RINGS"
    folder.mkdir()
    (folder / "RINGS.zip").write_text("<html>")
    with pytest.raises(ValueError, match="RINGS.zip is damaged"):
        pg.load_graphs("RINGS")
    assert cached() == []
    write_molecules(Path("source/RINGS"))
    shutil.make_archive(folder / "RINGS", "zip", "source")
    assert len(pg.load_graphs("RINGS").graphs) == 40


@pytest.mark.parametrize("trouble", [503, "hang up"])
def test_a_transient_failure_is_retried(trouble, served, mirror, monkeypatch, capfd):
    def flaky(handler):
        if next(calls) >= 2:
            return real(handler)
        return handler.send_error(trouble) if trouble == 503 else None

    calls = itertools.count()
    real = SimpleHTTPRequestHandler.do_GET
    monkeypatch.setattr(SimpleHTTPRequestHandler, "do_GET", flaky)
    monkeypatch.setattr(sources, "_PAUSES", (0, 0, 0))
    monkeypatch.setattr(pooch.get_logger(), "handlers", [logging.StreamHandler()])
    path = sources.download("mnist", mnist._FILES[1], [], None, offline=False)
    assert path.read_bytes() == (served / mnist._FILES[1]).read_bytes()
    printed = capfd.readouterr().err
    assert printed.count("Downloading") == 3 and "hash" not in printed


def test_a_missing_file_is_asked_for_once_and_its_status_is_shown(mirror):
    with pytest.raises(ValueError, match="HTTP status 404"):
        pg.load_graphs("NOTHING")
    assert len(mirror[1]) == 1


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (
            requests.exceptions.SSLError("Max retries exceeded: CERTIFICATE_VERIFY_FAILED"),
            "certificate",
        ),
        (requests.exceptions.ProxyError("Max retries exceeded"), "the proxy"),
        (requests.exceptions.MissingSchema("No scheme supplied"), "No scheme"),
    ],
)
def test_a_failure_that_is_no_missing_network_is_named(error, cause, served, monkeypatch):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr(requests, "get", fail)
    with pytest.raises(ValueError, match=cause):
        pg.load_images("mnist")
