import io

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from degradations.images import decode_png, encode_png

sides = st.integers(1, 40)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(sides, sides, st.sampled_from([((3,), np.uint8), ((), np.uint8), ((), bool)]))
def test_encode_png_round_trips_through_pillow_and_decode_png(height, width, layout):
    channels, dtype = layout
    limit = 2 if dtype is bool else 256
    image = np.random.default_rng(0).integers(0, limit, (height, width, *channels)).astype(dtype)[:, ::-1]
    content = encode_png(image)
    np.testing.assert_array_equal(Image.open(io.BytesIO(content)), image, strict=True)
    np.testing.assert_array_equal(decode_png(content), image, strict=True)


@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 1), (5, 7, 3)])
def test_encode_png_keeps_16_bits(shape):
    image = np.asfortranarray(np.random.default_rng(0).integers(0, 65536, shape, np.uint16))
    decoded = cv2.imdecode(np.frombuffer(encode_png(image), np.uint8), cv2.IMREAD_UNCHANGED)
    np.testing.assert_array_equal(decoded.reshape(5, 7, -1)[..., ::-1], image.reshape(5, 7, -1), strict=True)


def test_encode_png_rounds_floats_and_records_the_resolution():
    image = Image.open(io.BytesIO(encode_png(np.array([[-0.1, 0.25, 1.1]]), dpi=300)))
    assert np.asarray(image).tolist() == [[0, 64, 255]]
    assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
