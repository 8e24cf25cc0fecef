"""Images in memory and on disk: validation, reading, writing and output paths."""

from degradations.images.contract import check_image
from degradations.images.directories import find_images, plan_outputs
from degradations.images.display import DecodedImage
from degradations.images.files import count_pages, read_image, read_pages, read_picture
from degradations.images.png import decode_png, encode_png, write_png

__all__ = [
    "DecodedImage",
    "check_image",
    "count_pages",
    "decode_png",
    "encode_png",
    "find_images",
    "plan_outputs",
    "read_image",
    "read_pages",
    "read_picture",
    "write_png",
]
