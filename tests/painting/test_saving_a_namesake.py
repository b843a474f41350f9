from pathlib import Path

import numpy as np
import pytest
from scene_files import picture

from paddle_gcn.painting.canvas import Canvas, Painting
from paddle_gcn.painting.jobs import BackgroundJob
from paddle_gcn.painting.saving import save
from paddle_gcn.tasks.pixels.io.opening import open_scene


def test_another_scene_of_the_same_name_does_not_replace_the_saved_labels(rng):
    def save_labels(month):
        Path(month).mkdir(exist_ok=True)
        scene = open_scene(picture(f"{month}/field.png", rng.integers(0, 255, (8, 8), np.uint8)))
        painting = Painting([Canvas("field", scene, rng.integers(0, 3, (8, 8), np.uint16))])
        job = BackgroundJob(lambda job, event: None)
        job.stop()  # The labels are written all the same, and no run is trained.
        with pytest.raises(ValueError):
            save(painting, "saved", earlier_saves, job)
        return Path("saved/labels/field.tif").read_bytes()

    earlier_saves = []
    first = save_labels("may")
    repainted = save_labels("may")
    assert repainted != first
    assert save_labels("june") == repainted
