"""The figures of an image run, recomputed from the logits of its stored network."""

import numpy as np
import reference_scores as reference
from helpers import tensor
from PIL import Image
from reference_scores import assert_has, metrics

import paddle_gcn as pg


def test_the_scores_the_baseline_and_the_confusion_matrix(rng):
    labels = rng.choice(3, 240, p=[0.2, 0.5, 0.3])
    labels[:30] = 0  # The test's majority class is not that of the training images.
    shown = np.where(rng.random(240) < 0.3, rng.integers(3, size=240), labels)
    images = rng.integers(0, 90, (240, 6, 6, 1), dtype=np.uint8)
    images[np.arange(6) // 2 == shown[:, None]] += 150
    data = pg.ImageData("rows", images[80:], labels[80:], images[:80], labels[:80], list("abc"))
    reported = pg.train_images(data, "run", epochs=3, batch_size=16, progress=False)

    logits = pg.load_model("run")(tensor(np.float32(images[:80] / 255).reshape(80, 36, 1))).numpy()
    scores = reference.scores("classification", labels[:80], logits)
    baseline = reference.baseline_scores("classification", labels[80:], labels[:80])
    confusion = metrics.confusion_matrix(labels[:80], logits.argmax(axis=1)).tolist()
    assert_has(reported, scores, "test_")
    assert_has(reported, baseline, "constant_")
    evaluated = pg.evaluate("run", data)
    assert_has(evaluated, scores)
    assert reported["confusion"] == evaluated["confusion"] == confusion


def test_a_row_of_digits_has_the_confidence_of_its_least_certain_digit(digit_run, digits):
    row = np.pad(np.hstack(digits.test_images[:3, ..., 0]), 10)
    page = Image.fromarray(row).resize((416, 192), Image.Resampling.BICUBIC)
    (prediction,) = pg.predict(digit_run, page, digits=True)
    lowest, *others = sorted(digit["confidence"] for digit in prediction["digits"])
    assert prediction["confidence"] == lowest < min(others)
