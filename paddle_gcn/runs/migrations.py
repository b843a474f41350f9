"""Turn an older `config.json` into today's."""

from typing import Any


def migrated(config: dict[str, Any]) -> dict[str, Any]:
    return config
