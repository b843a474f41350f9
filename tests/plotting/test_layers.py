import numpy as np
import paddle
import pytest
from helpers import close, tensor
from matplotlib.figure import Figure

import paddle_gcn as pg
from paddle_gcn import plotting

GRID = pg.grid_graph(7, 9)


def images(fig):
    return [ax.images[0].get_array() for ax in fig.axes if ax.images]


@pytest.mark.parametrize(
    ("family", "options"),
    [
        (pg.ChebLayer, {"order": 4, "lambda_max": 1.7}),
        (pg.PolynomialLayer, {"order": 3}),
        (pg.SpectralLayer, {}),
    ],
)
def test_the_frequency_response_is_the_layers_action_on_the_eigenvectors(family, options, float64):
    layer = family(GRID, 1, 3, activation=None, **options)
    values, vectors = np.linalg.eigh(GRID.laplacian().toarray())
    gains = np.einsum("knf,nk->fk", layer(tensor(vectors.T[..., None])).numpy(), vectors)
    for line, gain in zip(plotting.frequency_response(layer).lines, gains, strict=True):
        close(line.get_xdata(), values, 1e-8)
        close(line.get_ydata(), gain, 1e-8)


def test_gcn_shows_its_stencil_and_its_weights_as_they_are():
    layer = pg.GCNLayer(GRID, 2, 9)
    stencil, weight = images(plotting.filters(layer))
    close(stencil, np.pad([[0, 0.2, 0], [0.2, 0.2, 0.2], [0, 0.2, 0]], 1), 1e-7)
    close(weight, np.vstack([layer.weight, layer.bias]))


@pytest.mark.parametrize("bias", [True, False])
def test_gcn_mentions_a_bias_only_if_it_has_one(bias):
    fig = plotting.filters(pg.GCNLayer(GRID, 1, 2, bias_attr=None if bias else False))
    assert ("bias" in fig.subfigs[1].get_suptitle()) == bias


def test_the_title_of_a_colour_layers_responses_fits_its_part_of_the_figure():
    fig = plotting.filters(pg.MoNetLayer(GRID, 3, 2))
    fig.draw_without_rendering()
    part = fig.subfigs[1]
    (title,) = part.texts
    assert title.get_window_extent().width < part.bbox.width


@pytest.mark.parametrize("family", [pg.MoNetLayer, pg.SAGELayer, pg.ChebLayer])
def test_impulse_responses_leave_out_bias_and_activation_and_share_a_scale(family, float64):
    layer = family(GRID, 1, 3)
    impulse = tensor(np.eye(63)[:, 31:32])
    layer.activation = None
    expected = layer(impulse).numpy().T.reshape(3, 7, 9)
    layer.activation = "relu"
    layer.bias.set_value(paddle.ones([3]))
    fig = plotting.filters(layer)
    radius = len(images(fig)[0]) // 2
    close(images(fig), expected[:, 3 - radius : 4 + radius, 4 - radius : 5 + radius])
    limit = np.abs(expected).max()
    close([ax.images[0].get_clim() for ax in fig.axes if ax.images], [[-limit, limit]] * 3)


def test_feature_maps_are_the_layers_output():
    layer, x = pg.GINLayer(GRID, 2, 3), paddle.rand([63, 2])
    close(images(plotting.filters(layer, x)), layer(x).numpy().T.reshape(3, 7, 9))
    with pytest.raises(ValueError, match="pass x"):
        plotting.filters(layer)


def test_attention_maps_point_the_right_way_and_sum_to_one():
    layer, x = pg.GATLayer(GRID, 1, 2), paddle.rand([63, 1]) * 5
    maps = np.ma.filled(np.ma.stack(images(plotting.attention(layer, x))), 0)
    close(maps.sum(axis=0), np.ones((7, 9)), 1e-5)
    edges, alpha = layer.attention_weights(x)
    from_above = (edges.T == [2 * 9 + 4, 3 * 9 + 4]).all(axis=1)
    close(maps[1, 3, 4], alpha.numpy()[from_above].item())


def test_saliency_adds_up_to_the_rise_in_the_logit(digit_run, digits):
    network, x = pg.load_model(digit_run), pg.as_signal(digits.test_images[:1])
    attributions = plotting.saliency(network, x, label=0).images[0].get_array()
    close(attributions.sum(), (network(tensor(x)) - network(tensor(0 * x)))[0, 0], 0.05)
    assert all(weight.grad is None for weight in network.parameters())


def test_a_layer_built_on_a_matrix_needs_the_shape():
    layer, fig = pg.GCNLayer(pg.renormalize(GRID), 1, 2), Figure()
    with pytest.raises(ValueError, match="pass shape"):
        plotting.filters(layer)
    assert plotting.filters(layer, shape=(7, 9), fig=fig) is fig


def test_a_whole_network_is_refused_by_name():
    with pytest.raises(TypeError, match="one graph layer.*Sequential"):
        plotting.feature_maps(paddle.nn.Sequential(pg.GCNLayer(GRID, 1, 2)), np.ones((63, 1)))
