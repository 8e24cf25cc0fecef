"""`restore_page` with the bundled model."""

import cv2
import numpy as np
import pytest

from degradations import InputError
from train.restoration import restore_page
from train.restoration.page_results import LineCorrection

LINES = [
    "The wooden bridge faces the garden",
    "and a quiet market opens at noon",
    "while the boats wait in the harbor",
]


def upscale(image, scale=4):
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)


def compute_psnr_gain(restored, scan, target):
    return cv2.PSNR(restored[..., 0], np.array(target)) - cv2.PSNR(upscale(scan)[..., 0], np.array(target))


def compute_boxed_ink_fraction(page, scan):
    mask = np.zeros(scan.shape[:2], np.uint8)
    for line in page.lines:
        for corners in line.character_corners:
            cv2.fillPoly(mask, [corners.round().astype(np.int32)], 1)
    return cv2.dilate(mask, np.ones((3, 3), np.uint8))[scan[..., 0] < 150].mean()


@pytest.fixture(scope="module")
def paragraph(create_canvas):
    canvas = create_canvas(290, 110)
    canvas.draw_lines(20, 30, LINES)
    return canvas


@pytest.mark.parametrize("quarter_turns", [0, 1, 2, 3])
def test_restore_page_restores_a_rotated_page_in_its_orientation(bundled_restorer, paragraph, quarter_turns):
    scan = np.rot90(paragraph.render(), quarter_turns)
    page = restore_page(bundled_restorer, scan)
    assert page.text.splitlines() == LINES
    assert compute_psnr_gain(page.image, scan, np.rot90(paragraph.image, quarter_turns)) > 1
    assert compute_boxed_ink_fraction(page, scan) > 0.95
    top_left, top_right = page.lines[0].words[1].corners[:2]
    assert np.sign(top_right - top_left).tolist() == [[1, 0], [0, -1], [-1, 0], [0, 1]][quarter_turns]


def test_restore_page_orients_each_region_separately(bundled_restorer, create_canvas):
    canvas = create_canvas(260, 220)
    labels = {"upper window": (130, 20, 0), "left tower": (25, 110, 90), "right cellar": (235, 110, -90)}
    labels["lower garden"] = 130, 200, 180
    for text, (x, y, degrees) in labels.items():
        canvas.draw_rotated_text(x, y, text, degrees)
    assert sorted(restore_page(bundled_restorer, canvas.render()).text.splitlines()) == sorted(labels)


def test_restore_page_follows_curved_lines(bundled_restorer, paragraph):
    x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in paragraph.image.size))
    target = cv2.remap(
        np.array(paragraph.image), x, y + 130 * np.sin(x / 370) - 90, cv2.INTER_LINEAR, borderValue=240
    )
    scan = cv2.GaussianBlur(
        cv2.resize(target, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA), (0, 0), 0.6
    )
    scan = cv2.cvtColor(scan, cv2.COLOR_GRAY2RGB)
    page = restore_page(bundled_restorer, scan)
    assert page.text.splitlines() == LINES
    assert compute_psnr_gain(page.image, scan, target) > 1


def test_restore_page_follows_the_rim_of_a_seal(bundled_restorer, create_canvas):
    canvas = create_canvas(260, 220, "latin-office-bold.ttf", 20)
    canvas.draw_arc_text(130, 125, 90, "NORTHERN GARDEN SOCIETY")
    canvas.draw_text(130, 170, "Member 482", "mm")
    scan = canvas.render(blur=0.8)
    page = restore_page(bundled_restorer, scan)
    assert page.text.splitlines() == ["NORTHERN GARDEN SOCIETY", "Member 482"]
    assert compute_psnr_gain(page.image, scan, canvas.image) > 1
    assert compute_boxed_ink_fraction(page, scan) > 0.9


def test_restore_page_reads_vertical_columns_from_right_to_left(bundled_restorer, create_canvas):
    columns = ["春眠不觉晓处处闻", "夜来风雨声花落知", "床前明月光疑是地"]
    canvas = create_canvas(160, 220, "zh-serif-regular.otf", 20)
    for index, text in enumerate(columns):
        canvas.draw_lines(120 - 40 * index, 30, text, 22, "mm")
    scan = canvas.render(blur=0.7)
    page = restore_page(bundled_restorer, scan)
    assert page.text.splitlines() == columns
    assert all(line.is_vertical for line in page.lines)
    assert compute_psnr_gain(page.image, scan, canvas.image) > 0.7
    assert compute_boxed_ink_fraction(page, scan) > 0.95


def test_restore_page_joins_a_drop_capital_to_its_line(bundled_restorer, create_canvas):
    canvas = create_canvas(320, 130)
    canvas.draw_text(20, 57, "W", "ls", size=46)
    canvas.draw_lines(66, 30, ["hen the bridge opens in winter", LINES[1]])
    canvas.draw_lines(20, 74, [LINES[2], LINES[1]])
    scan = canvas.render()
    page = restore_page(bundled_restorer, scan)
    assert page.text.splitlines()[:2] == ["When the bridge opens in winter", LINES[1]]
    assert page.lines[0].line.restored_share > 0.5
    assert np.array_equal(page.image[80:240, 80:230], upscale(scan)[80:240, 80:230])


def test_restore_page_keeps_table_rows_and_leaves_the_rules_even(bundled_restorer, create_canvas):
    rows = [
        ["Item", "Opening", "Closing"],
        ["Paper", "", "418.50"],
        ["Copper", "7,205.10", ""],
        ["Glass", "96.00", "31.25"],
    ]
    canvas = create_canvas(280, 110)
    for index, row in enumerate(rows):
        for column, text in enumerate(row):
            canvas.draw_text(23 + 80 * column, 21 + 19 * index, text)
    for index in range(5):
        canvas.draw_rule(20, 10.5 + 19 * index, 260, 10.5 + 19 * index)
        canvas.draw_rule(20 + 80 * min(index, 3), 10, 20 + 80 * min(index, 3), 87)
    scan = canvas.render()
    page = restore_page(bundled_restorer, scan)
    assert [row.split("\t") for row in page.text.split("\n")] == rows
    change = cv2.absdiff(page.image, upscale(scan))[..., 0]
    assert change.max() > 50
    assert change[[round(4 * (10.5 + 19 * index)) for index in range(5)], 90:1030].max() <= 6
    assert change[50:340, [80, 400, 720]].max() <= 6


def test_restore_page_redraws_only_the_corrected_lines(bundled_restorer, paragraph):
    scan = paragraph.render(blur=0.9)
    original = restore_page(bundled_restorer, scan)
    corrections = [
        LineCorrection(original.lines[0].corners + 1, "The golden bridge faces the warden"),
        LineCorrection(original.lines[2].corners, ""),
    ]
    corrected = restore_page(bundled_restorer, scan, corrections=corrections)
    assert [line.line.text for line in corrected.lines] == [
        corrections[0].text,
        original.lines[1].line.text,
        "",
    ]
    changed_rows = np.flatnonzero((corrected.image != original.image).any((1, 2))) // 4
    assert {30, 74} <= set(changed_rows) <= {*range(18, 43), *range(62, 87)}
    assert np.array_equal(corrected.image[4 * 66 :], upscale(scan)[4 * 66 :])


def test_restore_page_rejects_a_correction_that_matches_no_line(bundled_restorer):
    correction = LineCorrection(np.array([[0, 0], [50, 0], [50, 10], [0, 10]]), "text")
    with pytest.raises(InputError, match="matches no line"):
        restore_page(bundled_restorer, np.full((80, 80), 240, np.uint8), corrections=[correction])


def test_restore_page_only_upscales_a_page_without_text(bundled_restorer):
    shading = np.linspace([250, 240, 230], [200, 200, 170], 100)
    scan = (shading + np.random.default_rng(0).normal(0, 1.5, (120, 100, 3))).astype(np.uint8)
    page = restore_page(bundled_restorer, scan)
    assert page.lines == []
    assert np.array_equal(page.image, upscale(scan))
