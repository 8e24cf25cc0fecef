import cv2
import numpy as np
import pytest

from train.layout import Region, detection, find_page_regions, find_regions, probability
from train.layout.fragments import join_fragments, split_at_rules

SENTENCE = "The narrow bridge supports the wooden tower in winter"


def create_box_region(left, top, right, bottom):
    return Region.from_corners(np.array([[left, top], [right, top], [right, bottom], [left, bottom]]))


@pytest.fixture
def tile_shapes(monkeypatch):
    shapes = []
    run_detector = probability.compute_text_probability

    def record_tile(tile, thread_count):
        shapes.append(tile.shape[:2])
        return run_detector(tile, thread_count)

    monkeypatch.setattr(probability, "compute_text_probability", record_tile)
    return shapes


def test_find_regions_detects_a_long_screenshot_at_full_size_and_skips_its_blank_rows(
    create_canvas, tile_shapes
):
    canvas = create_canvas(500, 40, font_size=12)
    canvas.draw_text(20, 20, SENTENCE)
    page = np.full((9000, 500, 3), 240, np.uint8)
    for top in 100, 4000, 8900:
        page[top : top + 40] = canvas.render()
    centers = sorted(region.center[1] for region in find_regions(page))
    assert centers == pytest.approx([120, 4020, 8920], abs=2)
    assert sum(height for height, _ in tile_shapes) < 1000


def test_find_regions_keeps_lines_whole_across_tile_seams(create_canvas, monkeypatch, tile_shapes):
    monkeypatch.setattr(probability, "MAX_TILE_CELLS", 6)
    canvas = create_canvas(420, 240)
    canvas.draw_lines(20, 20, [SENTENCE] * 10)
    regions = find_regions(canvas.render())
    assert len(tile_shapes) >= 6
    assert len(regions) == 10
    assert min(region.width for region in regions) > canvas.load_font().getlength(SENTENCE) / 4


def test_find_regions_detects_fine_print_again_at_a_higher_zoom(create_canvas, monkeypatch):
    monkeypatch.setattr(detection, "FIRST_PASS_PIXELS", 30_000)  # a zoom of 0.27
    canvas = create_canvas(800, 500)
    canvas.draw_text(40, 80, "Annual report", size=80)
    canvas.draw_lines(40, 400, [SENTENCE] * 3, 16)
    centers = sorted(region.center[1] for region in find_regions(canvas.render(blur=0.3)))
    assert centers[0] == pytest.approx(80, abs=15)
    assert centers[1:] == pytest.approx([400, 416, 432], abs=3)


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (3000, 2), (64, 64)])
def test_find_regions_finds_nothing_in_a_blank_image_of_any_shape(shape):
    assert find_regions(np.full((*shape, 3), 200, np.uint8)) == []


def test_find_page_regions_distinguishes_a_line_from_a_page(create_canvas):
    canvas = create_canvas(420, 48)
    canvas.draw_lines(20, 13, [SENTENCE] * 2)
    page = cv2.resize(canvas.render(), None, fx=2, fy=2)
    assert len(find_page_regions(page)) == 2
    assert find_page_regions(page[:50]) is None


@pytest.mark.parametrize("has_rule", [False, True])
def test_join_fragments_and_split_at_rules_end_lines_only_at_a_rule(create_canvas, has_rule):
    canvas = create_canvas(200, 60)
    canvas.draw_text(94, 30, "1,204.50", "rm")
    canvas.draw_text(106, 30, "7,118.25")
    if has_rule:
        canvas.draw_rule(100, 5, 100, 55)
    page = canvas.render()
    joined = join_fragments(page, [create_box_region(30, 21, 101, 39), create_box_region(99, 21, 170, 39)])
    split = list(split_at_rules(page, create_box_region(30, 21, 170, 39)))
    assert len(joined) == len(split) == 1 + has_rule
