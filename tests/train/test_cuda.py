"""Tests that need a GPU, and tests that use fake CUDA tensors instead."""

import multiprocessing

import cv2
import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode

from train.decoding import Transcription
from train.guidance.conditioning import GlyphConditioning, build_conditioning
from train.guidance.glyphs import GlyphTable
from train.models.alphabet import Alphabet
from train.models.marconet.encoder import CELLS_PER_HEIGHT
from train.models.memory import measure_training_bytes
from train.models.registry import build_model
from train.presets import PRESETS
from train.restoration import Restorer

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
# In MiB, with the trainer's headroom, for one training crop in float32. Fake tensors cannot run the
# recurrent layers of the other presets.
MEMORY_LIMITS = {
    "tiny": 20,
    "compact": 300,
    "paper": 6500,
    "guided": 55,
    "srcnn": 60,
    "esrgan": 1600,
    "tbsrn": 2700,
}


def measure_forward_pass(preset):
    """Return the output's device type, and the MiB that the backward pass would need."""
    config = PRESETS[preset]
    alphabet = Alphabet("".join(map(chr, range(0x4E00, 0x4E00 + 6900))))
    height, slots = config.model.capabilities.lr_height, config.crops.slots
    column = np.ones((slots, 1), int)
    hints = build_conditioning(
        [Transcription(column[:, 0], column, column, column[:, 0])], alphabet, GlyphTable()
    )
    with torch.device("meta"):
        model = build_model(config.model, alphabet)
    with FakeTensorMode(), torch.device("cuda"):
        for module in model.modules():
            for table in (module._parameters, module._buffers):
                for name, value in table.items():
                    if value is not None:
                        table[name] = torch.empty(
                            value.shape, dtype=value.dtype, requires_grad=value.requires_grad
                        )
        lr, results = torch.rand(1, 3, height, height * config.crops.length), []

        def forward():
            if preset == "guided":
                model.recognizer(lr)
                results.append(
                    model.generator(lr, GlyphConditioning(*(torch.empty(part.shape) for part in hints))).image
                )
            elif model.capabilities.needs_boxes:
                encoding, cells = model.encoder(lr), torch.arange(slots)[None] * CELLS_PER_HEIGHT // 4
                probabilities = model.encoder.classify(encoding, cells).softmax(-1)
                results.append(
                    model.sr(
                        lr,
                        encoding,
                        model.generate_guidance(encoding, cells, cells >= 0, probabilities, True)[0],
                    )[0]
                )
            else:
                results.append(model(lr).image)

        size = measure_training_bytes(forward, model)
    return results[0].device.type, size / 2**20


@pytest.mark.skipif(torch.cuda.is_available(), reason="a process that has used CUDA cannot fork")
@pytest.mark.parametrize("preset", MEMORY_LIMITS)
def test_forward_pass_stays_on_the_gpu_and_within_its_memory_limit(preset):
    with multiprocessing.get_context("fork").Pool(1) as pool:  # fake CUDA changes process-wide state
        device, mebibytes = pool.apply_async(measure_forward_pass, [preset]).get(120)
    assert device == "cuda"
    assert MEMORY_LIMITS[preset] / 2 < mebibytes < MEMORY_LIMITS[preset]


@needs_gpu
@pytest.mark.parametrize("preset", ["tiny", "guided", "paper", "esrgan", "tbsrn", "tatt-lines", "lemma"])
def test_preset_trains_on_the_gpu_and_restores_as_on_the_cpu(train_marconet, small_run, tmp_path, preset):
    assert "on cuda" in train_marconet(*small_run(preset, tmp_path), "--steps", 6, "--workers", 1).output
    line = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (32, 150, 3), np.uint8), (0, 0), 1)
    on_gpu, on_cpu = (
        Restorer(tmp_path / "model.safetensors", device=device, min_confidence=0).restore(line).image
        for device in ("cuda", "cpu")
    )
    assert cv2.absdiff(on_gpu, on_cpu).mean() < 1
