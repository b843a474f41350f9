import pytest

from paddle_gcn.tasks.pixels.presets import PIXEL_PRESETS


@pytest.fixture(autouse=True)
def short_fits(monkeypatch, no_figures):
    """Each update trains four networks, and these scenes are easy."""
    for name, preset in list(PIXEL_PRESETS.items()):
        recipe = preset.recipe.changed(epochs=1)
        monkeypatch.setitem(PIXEL_PRESETS, name, preset._replace(recipe=recipe))
