"""What a run has seen: its own split, and those of the runs that it was fine-tuned from."""

from .folder import SPLIT, Arrays, Run

_OWN = "own"
_INHERITED = "init"


def read_splits(run: Run) -> tuple[Arrays | None, list[Arrays]]:
    """The run's own split, which is None until it stores a network, and the inherited ones."""
    groups: dict[str, Arrays] = {}
    if run.has(SPLIT):
        for key, array in run.read_arrays(SPLIT).items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = array
    own = groups.pop(_OWN, None)
    return own, [groups[name] for name in sorted(groups)]


def write_splits(run: Run, own: Arrays | None, inherited: list[Arrays]) -> None:
    groups = {f"{_INHERITED}{number}": each for number, each in enumerate(inherited)}
    if own is not None:
        groups[_OWN] = own
    arrays = {
        f"{group}/{name}": array for group, each in groups.items() for name, array in each.items()
    }
    run.write_arrays(SPLIT, arrays)
