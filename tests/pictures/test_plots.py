"""Plots are checked on their pixels, at places that the tests work out for themselves."""

import io
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from sample_maps import AWKWARD, addressed_map, awkward_map, wavy_map

from afm_mpi.lattice import Lattice
from afm_mpi.mapfile import Map
from afm_mpi.pictures import regions
from afm_mpi.pictures.layers import Quantity, layer
from afm_mpi.pictures.plots import plot
from afm_mpi.runtime.errors import InputError
from afm_mpi.space import Space

pytestmark = pytest.mark.filterwarnings("error")

SHAPES = [(2, 3), (11, 7), (7, 11), (1, 5), (5, 1), (1, 1)]


def cell_colours(figure, lattice, aside=0.0):
    """For each panel, the RGB at each unit's centre, or so far below it: (panels, rows, columns, 3)."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[..., :3].astype(int)
    row, column = np.indices(lattice.shape)
    if lattice.hexagonal:
        right = (column + 0.5 + row % 2 / 2) / (lattice.columns + (lattice.rows > 1) / 2)
        down = (3 * (row + aside) + 2) / (3 * lattice.rows + 1)
    else:
        right, down = (column + 0.5) / lattice.columns, (row + aside + 0.5) / lattice.rows
    boxes = [axes.bbox for axes in figure.axes]
    places = [(len(pixels) - box.y1 + down * box.height, box.x0 + right * box.width) for box in boxes]
    return np.array([pixels[y.astype(int), x.astype(int)] for y, x in places])


def on_ramp(colours, ramp="viridis"):
    """Where colours lie on a ramp, from 0 to 1."""
    table = matplotlib.colormaps[ramp](np.arange(256), bytes=True)[:, :3].astype(int)
    return np.abs(colours[..., None, :] - table).sum(axis=-1).argmin(axis=-1) / 255


def titles(figure):
    return [axes.get_title() for axes in figure.axes]


@pytest.mark.parametrize("hexagonal", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_plot_puts_units_in_their_places(shape, hexagonal):
    som = addressed_map(*shape, hexagonal)
    overview = plot(som)
    assert titles(overview) == ["U-matrix", "Hits", "Labels", "Clusters"]
    for panel in cell_colours(overview, som.lattice, aside=0.4):
        like_last = np.abs(panel - panel[-1, -1]).sum(axis=-1) < 30
        np.testing.assert_array_equal(like_last, som.labels == 1)

    planes = on_ramp(cell_colours(plot(som, "planes"), som.lattice))
    for plane, numbers, side in zip(planes, np.indices(shape), shape, strict=True):
        np.testing.assert_allclose(plane, numbers / (side - 1) if side > 1 else 0.5, atol=0.01)

    (tiles,) = cell_colours(plot(replace(som, weights=som.labels[..., None] * 1.0), "tiles"), som.lattice)
    np.testing.assert_array_equal(tiles[..., 0] < 200, som.labels == 1)


def test_sides_are_numbered_and_hexagons_are_regular():
    (axes,) = plot(addressed_map(2, 3, hexagonal=True), "hits").axes
    assert [text.get_text() for text in axes.get_xticklabels()] == ["0", "1", "2"]
    assert [text.get_text() for text in axes.get_yticklabels()] == ["0", "1"]
    corners = axes.transData.transform(axes.collections[0].get_paths()[5].vertices)
    sides = np.linalg.norm(np.diff(corners, axis=0), axis=1)
    np.testing.assert_allclose(sides, [sides[0]] * 6)
    np.testing.assert_allclose(
        corners[:6].mean(axis=0), axes.transData.transform((2.5, axes.get_yticks()[1]))
    )


def test_a_large_hexagonal_map_keeps_its_staggered_rows():
    lattice = Lattice(190, 200, hexagonal=True)
    stripes = np.indices(lattice.shape)[1] % 2
    (axes,) = (figure := plot(Map(lattice, stripes[..., None] * 1.0), "planes")).axes
    assert axes.images and not axes.collections
    np.testing.assert_allclose(on_ramp(cell_colours(figure, lattice)[0]), stripes, atol=0.01)


@pytest.mark.parametrize("kind", ["labels", "planes"])
def test_users_text_is_drawn_as_it_is(kind):
    figure = plot(awkward_map(), kind)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(drawing := io.StringIO(), format="svg")
    for text in ("$x$", "=1+1", r"$\frac$", "_hidden", "&lt;script&gt;al", "größe"):
        assert f">{text}" in drawing.getvalue()
    assert "<script" not in drawing.getvalue()


def test_the_legend_gives_each_label_its_colour():
    som = awkward_map()
    figure = plot(som, "labels")
    legend = figure.axes[0].get_legend()
    assert [text.get_text() for text in legend.get_texts()] == list(AWKWARD)
    swatches = [np.round(255 * np.array(patch.get_facecolor()[:3])) for patch in legend.get_patches()]
    np.testing.assert_array_equal(cell_colours(figure, som.lattice, aside=0.4).reshape(9, 3), swatches)
    assert len(np.unique(swatches, axis=0)) == 9


def test_of_hundreds_of_features_those_that_vary_most_are_drawn():
    som = wavy_map(6, 5, 300)
    scale = np.ones(300)
    scale[100:136] = 1e-3
    figure = plot(replace(som, space=Space("euclidean", np.zeros(300), scale)), "planes")
    assert titles(figure) == [f"wave {feature}" for feature in range(100, 136)]
    assert "36 of 300" in figure.get_suptitle()
    assert titles(plot(som, "planes", ["wave 299", 4, "7"])) == ["wave 299", "wave 4", "wave 7"]
    assert titles(plot(som, "planes", "wave 12")) == ["wave 12"]


@pytest.mark.parametrize("hexagonal", [False, True])
def test_hundreds_of_classes_get_contrasting_colours_and_names_apart(hexagonal):
    som = wavy_map(60, 70, 2, classes=200, hexagonal=hexagonal)
    first, second = layer(som, "labels").colours().reshape(-1, 4)[regions.borders(som.lattice, som.labels)]
    assert (first != second).any(axis=1).all()
    (axes,) = plot(som, "labels").axes
    note, *names = axes.texts
    assert note.get_text() == "200 labels share 10 colours" and len(names) > 5
    for name in names:
        unit = np.linalg.norm(som.lattice.positions() - name.get_position()[::-1], axis=1).argmin()
        assert name.get_text() == som.classes[som.labels.flat[unit]]
    boxes = [name.get_window_extent() for name in names]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_long_names_of_a_few_dozen_classes_become_numbers_with_a_legend():
    som = wavy_map(12, 12, 2, classes=20)
    (axes,) = plot(som, "labels").axes
    legend = dict(text.get_text().split(": ") for text in axes.get_legend().get_texts())
    assert [legend[text.get_text()] for text in axes.texts] == [som.classes[code] for code in som.labels.flat]


@pytest.mark.parametrize(("offset", "scale"), [(1e12, 1), (0, 1e-200), (0, 1e200), (-5, 1e-9)])
def test_offsets_and_scales_do_not_change_the_colours(offset, scale):
    som = addressed_map(3, 5)
    figure = plot(replace(som, weights=som.weights.astype(float) * scale + offset), "planes", ["across"])
    np.testing.assert_allclose(on_ramp(cell_colours(figure, som.lattice))[0, 0], np.arange(5) / 4, atol=0.01)
    (bar,) = figure.axes[0].child_axes
    marks = np.array([float(text.get_text()) for text in bar.get_xticklabels()])
    assert len(marks) >= 2
    np.testing.assert_allclose((marks - offset) / scale / 4, bar.get_xticks(), atol=1e-3)


def test_one_far_value_does_not_flatten_the_ramp():
    values = np.arange(400.0).reshape(20, 20)
    assert Quantity("", values).limits == (0, 399)
    values[0, 0] = 1e9
    assert Quantity("", values).limits[1] < 400 and Quantity("", values).beyond()[1]


def test_tiles_keep_an_images_rows_and_colours():
    image = np.zeros((2, 4, 3))
    image[0, 3] = (1, 0, 0)
    figure = plot(Map(Lattice(1, 1), image.reshape(1, 1, -1)), "tiles", tile=(2, 4))
    np.testing.assert_array_equal(cell_colours(figure, Lattice(2, 4))[0], 255 * image)


def test_a_map_of_weights_alone_has_a_umatrix():
    som = Map(Lattice(1, 3), np.array([[[0.0], [1.0], [4.0]]]))
    figure = plot(som)
    assert titles(figure) == ["U-matrix"]
    np.testing.assert_allclose(
        on_ramp(cell_colours(figure, som.lattice), "magma_r"), [[[0, 0.5, 1]]], atol=0.01
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"kind": "pie"}, "must be one of"),
        ({"kind": "labels"}, "--label"),
        ({"kind": "clusters"}, "--clusters"),
        ({"kind": "history"}, "no training history"),
        ({"kind": "planes", "features": ["wave 1x"]}, "did you mean 'wave 1'"),
        ({"kind": "planes", "features": [300]}, "0 to 299"),
        ({"kind": "planes", "features": range(201)}, "at most 200"),
        ({"kind": "hits", "features": [0]}, "only for the kind 'planes'"),
        ({"kind": "tiles", "tile": (7, 7)}, "needs 49 features"),
        ({"kind": "tiles", "tile": 7}, "height and width"),
    ],
)
def test_what_cannot_be_drawn_is_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        plot(replace(wavy_map(3, 3, 300), labels=None, clusters=None), **arguments)
