"""Optional dependencies."""

import importlib.util


def require_extra(extra: str, *modules: str) -> None:
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise ValueError(f'{module} is missing; in the checkout run pip install ".[{extra}]"')
