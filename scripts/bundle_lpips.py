"""Convert the linear weights of LPIPS to safetensors, without unpickling them.

    pip download --no-deps lpips==0.1.4
    python scripts/bundle_lpips.py lpips-0.1.4-py3-none-any.whl

The source is in torch's legacy format: five pickles, then each storage as an element count and raw floats.
The pickles are only disassembled, which runs no code.
"""

import argparse
import io
import pickletools
import zipfile
from pathlib import Path

import numpy as np
import safetensors.numpy

OUTPUT_DIRECTORY = Path(__file__).parents[1] / "train" / "evaluation" / "data"
HEADER_PICKLE_COUNT = 3  # magic number, format version, system information


def read_storage_keys(stream: io.BytesIO) -> list[str]:
    """Return the numeric strings of the next pickle, in order."""
    arguments = [argument for _, argument, _ in pickletools.genops(stream)]
    return [argument for argument in arguments if isinstance(argument, str) and argument.isdigit()]


def read_linear_weights(stream: io.BytesIO) -> dict[str, np.ndarray]:
    for _ in range(HEADER_PICKLE_COUNT):
        read_storage_keys(stream)
    keys_in_layer_order = read_storage_keys(stream)
    storages = {}
    for key in read_storage_keys(stream):
        element_count = int.from_bytes(stream.read(8), "little")
        storages[key] = np.frombuffer(stream.read(4 * element_count), "<f4")
    return {f"lin{index}": storages[key] for index, key in enumerate(keys_in_layer_order)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("wheel", type=Path)
    with zipfile.ZipFile(parser.parse_args().wheel) as wheel:
        weights = read_linear_weights(io.BytesIO(wheel.read("lpips/weights/v0.1/vgg.pth")))
        (OUTPUT_DIRECTORY / "LICENSE-LPIPS.txt").write_bytes(wheel.read("lpips-0.1.4.dist-info/LICENSE"))
    (OUTPUT_DIRECTORY / "lpips-vgg.safetensors").write_bytes(safetensors.numpy.save(weights))


if __name__ == "__main__":
    main()
