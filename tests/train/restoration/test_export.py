import cv2
import numpy as np
import onnxruntime
import pytest

from degradations import InputError
from train.restoration import Restorer


@pytest.fixture(scope="session")
def exported(marconet, rough_model, digits_model):
    """Return a preset's model file and its export."""
    files = {}

    def get_files(preset):
        file = digits_model if preset == "tiny" else rough_model(preset)
        if preset not in files:
            files[preset] = file.with_suffix(".onnx")
            marconet("export", "--model", file, "--out", files[preset])
        return file, files[preset]

    return get_files


# TATT holds all of TSRN's layers.
@pytest.mark.parametrize("preset", ["tiny", "guided", "paper", "tatt", "lemma"])
def test_export_restores_as_the_weights_do_at_any_width(exported, samples, blurred, preset):
    by_torch, by_onnx = (Restorer(file, min_confidence=0.5 * (preset == "tiny")) for file in exported(preset))
    line = blurred(samples[0].image)
    for lr in (line[:, :23], line, np.hstack([line] * 6)):
        expected, restored = by_torch.restore(lr), by_onnx.restore(lr)
        assert restored.text == expected.text
        assert cv2.absdiff(restored.image, expected.image).max() <= 2


@pytest.mark.parametrize("preset", ["tiny", "tatt"])
def test_exported_graph_accepts_any_width(exported, samples, blurred, preset):
    file, graph = exported(preset)
    session, restorer = onnxruntime.InferenceSession(graph), Restorer(file, min_confidence=0)
    for width in (23, 121):
        lr = cv2.resize(blurred(samples[0].image), (width, restorer.capabilities.lr_height))
        (image,) = session.run(["sr"], {"lr": lr.transpose(2, 0, 1)[None] / np.float32(255)})
        # `restore` stretches words with OpenCV, which reduces by area.
        tolerance = 8 if restorer.capabilities.max_stretched else 0.5
        assert np.abs(255 * image[0].transpose(1, 2, 0) - restorer.restore(lr).image).mean() < tolerance


def test_export_accepts_a_text_only_for_guided(exported, samples, blurred):
    lr = blurred(samples[0].image)
    assert Restorer(exported("guided")[1]).restore(lr, "4 2").text == "4 2"
    with pytest.raises(InputError, match="safetensors"):
        Restorer(exported("tiny")[1]).restore(lr, "42")


def test_restorer_rejects_a_corrupt_export(exported, tmp_path):
    content = exported("tiny")[1].read_bytes()
    middle = len(content) // 2
    for corrupted in (content[:middle], content[:middle] + bytes(64) + content[middle + 64 :], b""):
        (tmp_path / "m.onnx").write_bytes(corrupted)
        with pytest.raises(InputError, match="is corrupt"):
            Restorer(tmp_path / "m.onnx")
