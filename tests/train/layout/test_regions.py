import cv2
import numpy as np
import pytest

from train.layout import Region
from train.layout.crops import crop_line
from train.layout.vertical import crop_column
from train.restoration import RestoredLine
from train.restoration.compositing import PageCompositor


def create_random_region(seed):
    """Return a straight region for an even seed and an arc for an odd one, within 200×200 pixels."""
    random = np.random.default_rng(seed)
    start = random.uniform(0, 2 * np.pi)
    if seed % 2:
        angles = start + np.linspace(0, random.uniform(1, 5), 40)
        radii = np.array([70, 70 - random.uniform(12, 30)])
        return Region.from_edges(
            100 + np.column_stack([np.cos(angles), np.sin(angles)])[:, None] * radii[:, None]
        )
    rotation = np.array([[np.cos(start), np.sin(start)], [-np.sin(start), np.cos(start)]])
    return Region.from_corners(100 + np.array([[-60, -10], [60, -10], [60, 10], [-60, 10]]) @ rotation)


def create_coordinate_image(size, scale=1):
    """Return an image whose pixels hold the page coordinates of their centers."""
    return ((np.dstack(np.meshgrid(np.arange(size * scale), np.arange(size * scale))) + 0.5) / scale).astype(
        "f4"
    )


@pytest.mark.parametrize("seed", range(10))
def test_to_crop_inverts_to_page(seed):
    region = create_random_region(seed)
    points = np.random.default_rng(seed).uniform(0, [region.width, region.height], (50, 2))
    assert np.abs(region.to_crop(region.to_page(points)) - points).max() < 0.02


@pytest.mark.parametrize("seed", range(10))
def test_rectify_samples_the_positions_of_to_page(seed):
    region = create_random_region(seed)
    pixel_centers = create_coordinate_image(400)[: region.height, : region.width]
    assert np.abs(region.rectify(create_coordinate_image(200)) - region.to_page(pixel_centers)).max() < 0.1


@pytest.mark.parametrize("seed", range(10))
def test_warp_to_page_returns_each_pixel_to_its_position(seed):
    region = create_random_region(seed)
    crop = cv2.resize(region.rectify(create_coordinate_image(200)), None, fx=3, fy=3)
    coverage = region.warp_to_page(np.ones(crop.shape[:2], np.float32), (0, 0, 200, 200))
    assert coverage.sum() == pytest.approx(9 * cv2.contourArea(region.outline.astype("f4")), rel=0.03)
    is_inside = cv2.erode((coverage > 0.99).astype(np.uint8), np.ones((9, 9), np.uint8)) > 0
    errors = region.warp_to_page(crop, (0, 0, 200, 200)) - create_coordinate_image(200, 3)
    assert np.abs(errors[is_inside]).max() < 0.25


def test_from_corners_crops_a_nearly_level_line_without_resampling():
    page = np.random.default_rng(0).integers(0, 256, (60, 200, 3), np.uint8)
    region = Region.from_corners(np.array([[10.2, 19.6], [150.1, 20.4], [150.1, 40.4], [10.2, 39.6]]))
    assert np.array_equal(region.rectify(page), page[20:40, 10:150])
    assert np.array_equal(region.reverse().rectify(page), page[20:40, 10:150][::-1, ::-1])


def test_line_crop_reverse_maps_a_rotated_box_to_the_same_pixels():
    crop = crop_line(np.zeros((200, 200, 3), np.uint8), create_random_region(1))
    box = np.array([[10.0, 2, 18, 9]])
    rotated_box = np.tile(crop.image.shape[1::-1], 2) - box[:, [2, 3, 0, 1]]
    assert np.allclose(crop.reverse().map_boxes(rotated_box)[0], np.roll(crop.map_boxes(box)[0], 2, axis=1))


@pytest.mark.parametrize("pitch", [20, 22, 28])
def test_crop_column_cuts_between_characters_that_have_gaps_of_their_own(create_canvas, pitch):
    text = "春三二月一日三星高"
    canvas = create_canvas(60, 300, "zh-sans-regular.otf", 20)
    canvas.draw_lines(30, 30, text, pitch, "mm")
    bottom = 44 + pitch * (len(text) - 1)
    region = Region.from_corners(np.array([[44, 16], [44, bottom], [16, bottom], [16, 16]]))
    centers = [segment.region.center[1] for segment in crop_column(canvas.render(), region).segments]
    assert centers == pytest.approx(31 + pitch * np.arange(len(text)), abs=4)


@pytest.mark.parametrize("seed", range(60))
def test_page_compositor_accepts_any_region_of_any_texture(seed):
    random = np.random.default_rng(seed)
    page = cv2.resize(random.integers(0, 256, (*random.integers(1, 60, 2), 3), np.uint8), (100, 100))
    page[page < random.choice([0, 200])] = 0
    size = random.choice([1, 3, 8, 30, 120], 2).tolist()
    corners = cv2.boxPoints((random.uniform(0, 100, 2).tolist(), size, float(random.choice([0, 70, 90]))))
    region = Region.from_corners(corners)
    compositor = PageCompositor(page, 2)
    for crop in crop_line(page, region), crop_column(page, region):
        bicubic = cv2.resize(crop.image, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
        compositor.add_line(crop, RestoredLine(bicubic, [], 1))
        assert np.isfinite(crop.map_boxes(np.array([[0.0, 0, 1, 1]]))).all()
    expected = cv2.resize(page, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    assert cv2.absdiff(compositor.get_image(), expected).max() <= 1
