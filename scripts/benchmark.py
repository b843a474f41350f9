#!/usr/bin/env python3
"""Time paddle_gcn beside PyTorch Geometric's best form, and print a Markdown table."""

import argparse
import dataclasses
import importlib.util
import io
import os
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
from bench import machine, painting, scenes, textures
from bench.cases import CASES, Case
from bench.worker import Contender

import paddle_gcn as pg

SCENES = ("scene", "scribbles", "picture")
DEPLOYMENT = ("exports", "busy")
DEFAULT = (*CASES, *DEPLOYMENT, *SCENES)
EXTRAS = ("scaling", "fit", "race", "presets", "sentinel", "marks", "paint")


def peer_forms(case: Case, compile_too: bool) -> list[str]:
    """An edge list of the whole batch or shared by it, block CSR and dense, where PyG has them."""
    forms = ["CNN" if case.step == "preset" else "edges"]
    if case.layer not in ("gat", "monet", "deep") and case.graph == "grid" and case.batch > 1:
        forms.append("shared edges")
    if compile_too:  # torch.compile takes no sparse tensor.
        forms += [f"{form}, compiled" for form in forms]
    if case.layer in ("gcn", "sage", "gin"):
        forms += ["CSR", "dense"] if case.graph == "grid" else ["CSR"]
    return forms


def best_peer(case: Case, ours: Contender, args: argparse.Namespace) -> tuple[Contender, float]:
    """The fastest of the forms, and the least memory that any of them needs."""
    tried = []
    for form in peer_forms(case, args.compile):
        try:
            peer = Contender("peer", form, case, args.threads, ours.weights)
        except EOFError:
            print(f"  PyG, {form}: failed", file=sys.stderr)
            continue
        require_same(ours, peer)
        tried.append(peer)
    take_turns(tried, 3)  # So that one slow moment cannot cost a form its place.
    for peer in tried:
        print(f"  PyG, {peer.form}: {milliseconds(peer)}, {peer.megabytes:.0f} MB", file=sys.stderr)
    best, *others = sorted(tried, key=lambda peer: float(np.median(peer.seconds)))
    for peer in others:
        peer.close()
    best.seconds.clear()
    return best, min(peer.megabytes for peer in tried)


def require_same(ours: Contender, other: Contender) -> None:
    scale = np.abs(ours.output).max()
    if not np.abs(other.output - ours.output).max() < 1e-4 * scale:
        raise SystemExit(f"the {other.form} form does not compute the same as the tuned one")


def take_turns(contenders: list[Contender], rounds: int) -> None:
    for _ in range(rounds):
        for contender in contenders:
            contender.take_turn(0.3)


def alternate(contenders: list[Contender], rounds: int) -> None:
    take_turns(contenders, rounds)
    for contender in contenders:
        contender.close()


def milliseconds(contender: Contender) -> str:
    low, middle, high = 1e3 * np.percentile(contender.seconds, [25, 50, 75])
    digits = 2 if middle < 5 else 1 if middle < 100 else 0
    return f"{middle:.{digits}f} ± {(high - low) / 2:.{digits}f}"


def table(names: list[str], args: argparse.Namespace) -> None:
    bandwidth, rate = machine.bytes_per_second(args.threads), machine.flops_per_second(args.threads)
    print(f"{args.threads} threads, {bandwidth / 1e9:.0f} GB/s, {rate / 1e9:.0f} GFLOP/s\n")
    print(
        "| Case | Ours, ms | PyG, ms | PyG's form | Ratio "
        "| Portable, ms | Floor, ms | MB: ours / PyG / its leanest form |"
    )
    print("|---|--:|--:|---|--:|--:|--:|--:|")
    for case in (CASES[name] for name in names):
        if case.graph == "cora" and not has_cora():
            continue
        Contender("ours", "tuned", case, args.threads).close()  # A compile would count as memory.
        ours = Contender("ours", "tuned", case, args.threads)
        peer, least_memory = best_peer(case, ours, args)
        alternate([ours, peer], args.rounds)
        slow = "–"
        if args.portable and case.graph != "random":  # There it would need tens of gigabytes.
            portable = Contender("ours", "portable", case, args.threads)
            require_same(ours, portable)
            alternate([portable], 3)
            slow = milliseconds(portable)
        moved, flops = case.least_work()
        floor = (
            "–" if case.step == "preset" else f"{1e3 * max(moved / bandwidth, flops / rate):.2f}"
        )
        ratio = np.median(peer.seconds) / np.median(ours.seconds)
        print(
            f"| {case.title} | {milliseconds(ours)} | {milliseconds(peer)} | {peer.form} "
            f"| {ratio:.1f}× | {slow} | {floor} "
            f"| {ours.megabytes:.0f} / {peer.megabytes:.0f} / {least_memory:.0f} |",
            flush=True,
        )


def has_cora() -> bool:
    try:
        pg.load_nodes("cora")
    except ValueError as error:
        print(f"Skipping Cora: {error}", file=sys.stderr)
        return False
    return True


def scaling(args: argparse.Namespace) -> None:
    for name, change in product(("narrow", "head", "wide"), ({"batch": 1280}, {"size": 89})):
        cases = CASES[name], dataclasses.replace(CASES[name], **change)  # type: ignore[arg-type]
        small, large = pair = [Contender("ours", "tuned", case, args.threads) for case in cases]
        alternate(pair, args.rounds)
        longer, larger = (
            np.median(large.seconds) / np.median(small.seconds),
            large.megabytes / small.megabytes,
        )
        print(f"{name} with {change}: {longer:.1f}× the time, {larger:.1f}× the memory", flush=True)


def marks() -> None:
    """Reading a page should take a time in step with its marks."""
    with tempfile.TemporaryDirectory() as run:
        pg.train_images(pg.load_images("mnist-5k"), run, epochs=1, progress=False)
        for rows in (9, 90):
            page = np.full((1400, 1400), 255, np.uint8)
            for row in range(rows):  # Staggered, or the marks would be taken as ruled lines.
                page[20 + 14 * row : 30 + 14 * row, 20 + 3 * row % 8 : -20 : 8] = 0
            start = time.perf_counter()
            count = len(pg.predict(run, page, digits=True)[0]["digits"])
            print(f"{count:,} marks: {time.perf_counter() - start:.1f} s", flush=True)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # On Windows, a pipe could not take "→".
        sys.stdout.reconfigure(encoding="utf-8")
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "cases",
        nargs="*",
        help=f"default: all of {', '.join(DEFAULT)}; also {', '.join(EXTRAS)}",
    )
    add("--threads", type=int, default=os.cpu_count())
    add("--rounds", type=int, default=7, help="turns that each side takes")
    add("--no-compile", dest="compile", action="store_false", help="skip the slow torch.compile")
    add("--no-portable", dest="portable", action="store_false", help="skip our portable path")
    add("--textured", type=Path, metavar="DIR", help="labelled pictures, as in docs/results.md")
    args = parser.parse_args()
    names = args.cases or DEFAULT
    unknown = set(names) - {*DEFAULT, *EXTRAS}
    if unknown:
        parser.error(f"no such case: {', '.join(unknown)}")
    compared = [name for name in names if name in CASES]
    if compared:
        if importlib.util.find_spec("torch_geometric") is None:
            parser.error("PyG is missing: pip install torch==2.13.0 torch-geometric")
        table(compared, args)
    if set(DEPLOYMENT) & set(names):
        from bench import busy, exports  # Late, or every contender's process would import Paddle.

        if "exports" in names:
            exports.compare(args.rounds)
        if "busy" in names:
            busy.compare(args.rounds)
    if "scene" in names:
        scenes.compare(args.threads)
    if {"scribbles", "picture"} & set(names):
        sets = textures.find_sets(args.textured)
        if sets and "scribbles" in names:
            textures.accuracy(sets, args.threads)
        if "picture" in names:
            textures.speed(sets, args.threads)
    if "sentinel" in names:
        scenes.sentinel(args.threads)
    if "paint" in names:
        if importlib.util.find_spec("napari") is None:
            parser.error('napari is missing: pip install ".[napari]"')
        painting.follow_strokes(args.threads)
    if "marks" in names:
        marks()
    if "scaling" in names:
        scaling(args)
    if {"fit", "race", "presets"} & set(names):
        from bench import fitting  # Late, or every contender's process would import Paddle.

        pg.set_num_threads(args.threads)
        if "fit" in names:
            fitting.fit_overhead()
        if "race" in names:
            fitting.race()
        if "presets" in names:
            fitting.presets()


if __name__ == "__main__":
    main()
