"""Images for the degradation benchmarks: text on a textured background, at any size."""

import cv2
import numpy as np


def make_image(height: int, width: int, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    background = np.zeros((height, width, 3), np.float32)
    for cell, depth in (256, 200), (32, 40), (4, 15):
        coarse = rng.random((height // cell + 2, width // cell + 2, 3), np.float32)
        background += depth * cv2.resize(coarse, (width, height), interpolation=cv2.INTER_LINEAR)
    image = background.astype(np.uint8)
    for baseline in range(100, height, 128):
        text = bytes(rng.integers(48, 123, width // 40, np.uint8)).decode()
        ink = rng.integers(0, 256, 3).tolist()
        cv2.putText(image, text, (8, baseline), cv2.FONT_HERSHEY_SIMPLEX, 3, ink, 6, cv2.LINE_AA)
    return image


def make_page() -> np.ndarray:
    """Return an A4 page at 150 dpi with 40 lines of random letters."""
    rng = np.random.default_rng(0)
    page = np.full((1754, 1240, 3), 250, np.uint8)
    for baseline in range(160, 1600, 36):
        words = [bytes(rng.integers(97, 123, rng.integers(2, 10), np.uint8)).decode() for _ in range(12)]
        text = " ".join(words)
        cv2.putText(page, text, (120, baseline), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (20, 20, 20), 1, cv2.LINE_AA)
    return page
