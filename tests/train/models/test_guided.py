import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

from corpora import get_default_alphabet
from degradations.images.resizing import resize_to_height
from fonts import BUNDLED_FONTS
from synth.shards import ShardSet
from train.common.ocr import RECOGNIZER_FILE, get_known_characters, read_model_file
from train.common.onnx_runtime import import_onnx_runtime
from train.decoding import Transcription
from train.guidance.conditioning import build_conditioning
from train.guidance.glyphs import OUTLINE_LEVEL, GlyphTable, get_nominal_box, get_reference_glyph
from train.guidance.simulated_errors import ErrorSimulator
from train.models.alphabet import Alphabet
from train.models.config import GuidedConfig
from train.models.guided.color import ColorStatistics, apply_band_pass
from train.models.guided.generator import Generator
from train.models.guided.model import move_conditioning
from train.models.guided.pretrained import load_pretrained
from train.models.guided.recognizer import Recognizer
from train.models.serialization import load_model
from train.stages.guided import WEIGHT_INTERPOLATION


@pytest.fixture(scope="module")
def recognizer():
    network = Recognizer(GuidedConfig(), Alphabet(get_known_characters()))
    load_pretrained(network)
    return network.requires_grad_(False)


def test_recognizer_equals_its_onnx_original(recognizer, few_lines):
    runtime = import_onnx_runtime()
    options = runtime.SessionOptions()
    # The runtime's fused kernels differ from its own plain ones by more than the tolerance.
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    original = runtime.InferenceSession(read_model_file(RECOGNIZER_FILE), options)
    for index in range(3):
        image = resize_to_height(ShardSet(few_lines)[index].image, 48)
        rgb = image.transpose(2, 0, 1)[None] / np.float32(255)
        (expected,) = original.run(None, {"x": 2 * rgb[:, ::-1] - 1})
        np.testing.assert_allclose(recognizer(torch.from_numpy(rgb)).softmax(-1), expected, atol=1e-4)


def test_recognizer_stage_interpolates_the_weights_and_keeps_the_classifier(
    recognizer, train_marconet, small_run, tmp_path
):
    changes = {"recogniser": {"share": 1, "warmup": 1, "rate": 0.02}}
    train_marconet(*small_run("guided", tmp_path, changes), "--steps", 1)
    checkpoint = torch.load(max((tmp_path / "checkpoints").iterdir()))["networks"]
    saved = load_model(tmp_path / "model.safetensors")[0].recognizer.get_head()
    initial = recognizer.get_head().encoder.reduce.bias
    tuned = checkpoint["model.recognizer.heads.general.encoder.reduce.bias"]
    assert (tuned - initial).abs().mean() > 1e-3
    torch.testing.assert_close(saved.encoder.reduce.bias - initial, WEIGHT_INTERPOLATION * (tuned - initial))
    assert saved.classifier.bias.equal(recognizer.get_head().classifier.bias)


def test_generator_stage_learns_to_beat_bicubic(train_marconet, small_run, digits, validations, tmp_path):
    changes = {
        "recogniser": None,
        "validation_lines": 16,
        "restoration": {"batch": 4, "rate": 5e-3, "warmup": 5},
    }
    train_marconet(*small_run("guided", tmp_path, changes, digits), "--steps", 120)
    last = validations(tmp_path)[-1]
    assert last["psnr"] > last["psnr_bicubic"] + 0.3
    assert last["structure_iou"] > 0.35


def test_get_nominal_box_covers_the_documented_characters():
    known = get_known_characters()
    promised = [
        c
        for c in known
        if "ぁ" <= c <= "ヺ" or "一" <= c <= "鿿" or "À" <= c <= "ſ" or c in get_default_alphabet()
    ]
    assert set("體臺灣镕あアéŁřő") < set(promised)
    assert [c for c in promised if not c.isspace() and not get_nominal_box(c)] == [
        "墫",
        "壿",
    ]  # which Noto draws alike


@pytest.mark.parametrize(
    ("style", "face"), [(0, "sans-regular.otf"), (1, "serif-regular.otf"), (2, "kai-regular.ttf")]
)
def test_get_reference_glyph_matches_freetype(style, face):
    page = Image.new("L", (400, 400))
    ImageDraw.Draw(page).text((40, 20), "发", 255, ImageFont.truetype(BUNDLED_FONTS / f"zh-{face}", 300))
    expected = np.pad(np.array(page.crop(page.getbbox()).resize((200, 200))), 20) > 127
    field = cv2.resize(get_reference_glyph("发").fields[style], expected.shape) > 255 * OUTLINE_LEVEL
    assert (field & expected).sum() / (field | expected).sum() > 0.75


def test_error_simulator_substitutes_confusables_by_confidence():
    alphabet = Alphabet(get_default_alphabet()[:1500] + "己已")
    simulator, rng = ErrorSimulator(alphabet.characters, alphabet), np.random.default_rng(0)
    assert "已" in alphabet.decode(simulator.confusables[alphabet.encode("己")[0]])
    lines = [simulator.simulate(np.full(50, 40), np.ones((50, 4)), rng)[0] for _ in range(100)]
    confidence, first = (
        np.concatenate([part[:, 0] for part in parts])
        for parts in zip(*((r.probabilities, r.classes) for r in lines), strict=True)
    )
    assert (first[confidence == 1] == 40).mean() > 0.93
    assert (first[(confidence > 0) & (confidence < 0.5)] == 40).mean() < 0.45


@given(seed=st.integers(0, 999))
def test_find_principal_axis_matches_eigendecomposition(seed):
    generator = torch.Generator().manual_seed(seed)
    ink, color = torch.rand(1, 1, 32, 64, generator=generator), torch.randn(1, 3, 1, 1, generator=generator)
    lr = 0.5 + 0.2 * ink * color / color.norm() + 0.02 * torch.rand(1, 3, 32, 64, generator=generator)
    strokes = apply_band_pass(lr)[0].flatten(1)
    colors = ColorStatistics(lr)
    axis = colors.to_canonical(colors.find_principal_axis()).to_rgb[0, :, 0]
    assert abs(torch.linalg.eigh(strokes @ strokes.T)[1][:, -1] @ axis / axis.norm()) > 0.9999


@given(seed=st.integers(0, 999))
def test_find_ink_axis_isolates_faint_ink_under_stronger_marks(seed):
    generator = torch.Generator().manual_seed(seed)
    ink, marks = (
        torch.rand(2, 1, 1, 16, 256, generator=generator).repeat_interleave(2, 3).repeat_interleave(2, 4)
    )
    lr = 0.4 + 0.3 * marks + 0.1 * ink * torch.tensor([1.0, -1, 0])[:, None, None]
    colors = ColorStatistics(lr)
    initial_axis = colors.find_principal_axis()
    blind, guided = (
        colors.to_canonical(axis)
        for axis in (initial_axis, colors.find_ink_axis(apply_band_pass(ink), initial_axis))
    )

    def compute_correlation(to_canonical):
        return torch.corrcoef(torch.stack([to_canonical.lines[0, 0].flatten(), ink.flatten()]))[0, 1]

    assert abs(compute_correlation(blind)) < 0.2 < 0.9 < compute_correlation(guided)
    rebuilt = (guided.to_rgb @ guided.lines.flatten(2)).view_as(lr) + lr.mean((2, 3), keepdim=True)
    torch.testing.assert_close(rebuilt, lr, atol=2e-3, rtol=0)


def test_generator_keeps_gray_input_gray_and_starts_from_bicubic():
    torch.manual_seed(0)
    generator, lr = (
        Generator(GuidedConfig()).requires_grad_(False),
        torch.rand(1, 1, 32, 48).expand(-1, 3, -1, -1),
    )
    transcription = Transcription(np.array([0.7]), np.array([[1]]), np.array([[1.0]]), np.array([False]))
    conditioning = move_conditioning(
        build_conditioning([transcription], Alphabet("A"), GlyphTable()), lr.device
    )
    plain = torch.nn.functional.interpolate(lr, scale_factor=4, mode="bicubic")
    generator.sr.residual.weight *= 100
    image = generator(lr, conditioning).image
    assert (image - plain).abs().mean() > 0.01
    assert (image - image.mean(1, keepdim=True)).abs().max() < 1e-3
    for parameter in generator.sr.residual.parameters():
        parameter.zero_()
    torch.testing.assert_close(generator(lr, conditioning).image, plain)
