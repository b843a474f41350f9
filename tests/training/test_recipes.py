"""Each part of a recipe does what it says."""

import dataclasses

import numpy as np
import paddle
import pytest
from helpers import close, tensor, toy_images

import paddle_gcn as pg
from paddle_gcn.runs.folder import Run
from paddle_gcn.specs import Recipe
from paddle_gcn.tasks.images.augmenting import augmentations_of, augmented, random_affine_matrices
from paddle_gcn.training.optimizer import Adam


def test_deep_flips_only_when_asked_and_never_a_digit(no_figures):
    def changes(data, **options):
        usual = {"model": "deep", "stages": [2], "epochs": 1, "overwrite": True, "progress": False}
        pg.train_images(data, "run", **usual, **options)
        return augmentations_of(Run("run").read_config().recipe)

    data = toy_images()
    assert changes(data) == ["random affine", "translation", "colour jitter", "random erasing"]
    assert "horizontal flip" in changes(data, mirror=True)
    assert changes(data, augment=False) == []
    digits = dataclasses.replace(data, are_digits=True)
    assert changes(digits) == ["random affine", "random erasing"]
    with pytest.raises(ValueError, match="flip changes what a digit means"):
        changes(digits, mirror=True)


@pytest.mark.parametrize("mirror", [True, None])
def test_deep_with_flips_gives_an_image_and_its_flip_one_prediction(mirror, no_figures):
    data = toy_images()
    options = {"model": "deep", "stages": [2], "progress": False}
    metrics = pg.train_images(data, "run", mirror=mirror, **options)
    network = pg.load_model("run")
    images = data.test_images
    left, right = (network(tensor(pg.as_signal(x))).numpy() for x in (images, images[:, :, ::-1]))
    assert np.allclose(left, right, atol=1e-5) == bool(mirror)
    assert len(metrics["history"]) == (75 if mirror else 60) and pg.export("run", "model")


def test_shifts_are_whole_pixels_and_flips_swap_the_columns(rng):
    maps = random_affine_matrices(300, (10, 30), Recipe(1, 0.1, shift=0.1, mirror=True), rng)
    assert set(maps[:, 0, 2]) == {-1, 0, 1} and set(maps[:, 1, 2]) == set(range(-3, 4))
    assert set(maps[:, 0, 0]) == {1} and set(maps[:, 1, 1]) == {-1, 1}


def test_a_random_affine_rotates_scales_and_moves_as_far_as_the_manual_says(rng):
    (cos, _, down), (sin, _, right) = random_affine_matrices(
        4000, (20, 40), Recipe(1, 0.1, warp=1.0), rng
    ).transpose(1, 2, 0)
    changes = np.degrees(np.arctan2(sin, cos)), np.hypot(sin, cos) - 1, down / 20, right / 40
    close(np.abs(changes).max(axis=1) / [10, 0.1, 0.05, 0.05], np.ones(4), 0.01)


def test_a_share_of_the_images_stays_unwarped(rng):
    maps = random_affine_matrices(2000, (9, 9), Recipe(1, 0.1, warp=1.0, unwarped=0.3), rng)
    close((maps == np.eye(2, 3)).all(axis=(1, 2)).mean(), 0.3, 0.03)


def test_colour_jitter_changes_the_brightness_and_keeps_the_hue(rng):
    images = np.tile(np.float32([0.6, 0.4, 0.3]), (200, 2, 2, 1))
    colours = augmented(images, Recipe(1, 0.1, recolour=0.25), rng)[:, 0, 0]
    red, green, blue = colours.T
    close((red - green) / (green - blue), np.full(200, 2), 1e-4)
    close(np.percentile(colours.sum(axis=1) / 1.3, [0, 100]), [0.75, 1.25], 0.02)


def test_half_of_the_images_lose_one_patch(rng):
    images = rng.random((400, 10, 20, 1), np.float32)
    lost = (augmented(images, Recipe(1, 0.1, erase=0.3), rng) != images).sum(axis=(1, 2, 3))
    assert lost.max() == 3 * 6 and 0.4 < (lost > 0).mean() < 0.6


def step_with(optimizer, weight, gradient):
    (weight * tensor(gradient)).sum().backward()
    optimizer.minimize(None)


def test_adam_equals_paddles_adamw(path, rng):
    ours, native = (paddle.nn.Linear(3, 4, bias_attr=False) for _ in range(2))
    native.weight.set_value(ours.weight)
    optimizer = Adam(ours, Recipe(1, 0.1, l2=0.3, weight_decay=0.5), 1)
    peer = paddle.optimizer.AdamW(0.1, parameters=native.parameters(), weight_decay=0.5)
    for gradient in rng.normal(size=(5, 3, 4)).astype("f"):
        step_with(optimizer, ours.weight, gradient)
        (native.weight * tensor(gradient) + 0.15 * native.weight**2).sum().backward()
        peer.step()
        peer.clear_grad()
    close(ours.weight, native.weight, 1e-5)


def test_muon_steps_along_the_singular_vectors_of_the_momentum(path, rng):
    layer = pg.SAGELayer(None, 16, 8, bias_attr=False)
    momentum = 0
    optimizer = Adam(layer, Recipe(1, 0.1, weight_decay=0.5, muon=True), 1)
    for gradient in (rng.normal(size=(2, 2, 16, 8)) * np.arange(1, 9)).astype("f"):
        shrunk, momentum = 0.95 * layer.weight.numpy(), 0.9 * momentum + gradient
        step_with(optimizer, layer.weight, gradient)
        u, _, v = np.linalg.svd((gradient + 0.9 * momentum).reshape(32, 8), full_matrices=False)
        core = u.T @ (shrunk - layer.weight.numpy()).reshape(32, 8) @ v.T / (0.1 * 0.2 * 32**0.5)
        close(core, np.diag(np.diag(core)), 1e-3)
        assert np.diag(core).min() > 0.65 and np.diag(core).max() < 1.25


def test_deep_is_larger_for_photos_unless_the_stages_are_given(no_figures):
    def stages(data, **options):
        pg.train_images(
            data, "run", model="deep", epochs=1, overwrite=True, progress=False, **options
        )
        return list(pg.load_model("run").spec.stages)

    photos = toy_images()
    for_digits = stages(dataclasses.replace(photos, are_digits=True))
    assert stages(photos)[-1] > for_digits[-1] and stages(photos, stages=for_digits) == for_digits
