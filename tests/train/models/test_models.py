import pytest
import torch
from torch.nn import functional as F

from train.models.alphabet import Alphabet
from train.models.marconet.discriminators import CharacterDiscriminator
from train.models.marconet.prior import ModulatedConv, make_mapping_network
from train.models.registry import build_model
from train.models.serialization import load_model
from train.models.words.aligner import Aligner
from train.presets import PRESETS


def count_parameters(*networks):
    return sum(parameter.numel() for network in networks for parameter in network.parameters())


def build_preset(preset, character_count):
    with torch.device("meta"):
        return build_model(
            PRESETS[preset].model, Alphabet("".join(map(chr, range(0x4E00, 0x4E00 + character_count))))
        )


def test_word_models_have_the_published_parameter_counts():
    assert count_parameters(build_preset("tsrn", 36)) == 816_260
    assert count_parameters(Aligner((16, 64))) == pytest.approx(1.855e6, rel=0.001)
    assert count_parameters(build_preset("tatt", 36).guide.position_gru) == pytest.approx(4.72e6, rel=0.002)
    lemma = build_preset("lemma", 36)
    assert count_parameters(lemma.guide) == pytest.approx(0.30e6, rel=0.02)
    assert count_parameters(lemma) - count_parameters(lemma.guide, lemma.recognizer) == pytest.approx(
        1.41e6, rel=0.05
    )


def test_paper_preset_is_near_the_published_parameter_counts():
    model = build_preset("paper", 6736)
    assert count_parameters(model.encoder, model.style_head) == pytest.approx(43.1e6, rel=0.06)
    assert count_parameters(model.codebook, model.generator, make_mapping_network(512)) == pytest.approx(
        28.0e6, rel=0.06
    )
    assert count_parameters(model.sr) == pytest.approx(16.9e6, rel=0.06)
    assert count_parameters(CharacterDiscriminator(4, 64)) == pytest.approx(4.4e6, rel=0.01)


def test_compact_preset_fits_in_30_megabytes():
    assert 2 * count_parameters(build_preset("compact", 7000)) < 29e6


def test_modulated_conv_equals_weight_modulation():
    layer = ModulatedConv(4, 6, 5)
    features = torch.randn(3, 4, 8, 8)
    styles = torch.randn(3, 5)
    for image, style, result in zip(features, styles, layer(features, styles), strict=True):
        weight = layer.weight * (1 + layer.affine(style))[:, None, None]
        weight = 2**0.5 * weight / weight.flatten(1).norm(dim=1)[:, None, None, None]
        expected = F.leaky_relu(F.conv2d(image[None], weight, layer.bias.flatten(), padding=1), 0.2)
        torch.testing.assert_close(result, expected[0], atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("preset", ["tiny", "guided", "paper", "tsrn", "tatt", "lemma"])
def test_model_output_is_independent_of_the_batch(rough_model, preset):
    model, _ = load_model(rough_model(preset))
    images = torch.rand(3, 3, model.capabilities.lr_height, 64, generator=torch.Generator().manual_seed(1))
    with torch.no_grad():
        batched = model(images).image
        single = model(images[2:]).image
    assert (single - F.interpolate(images[2:], scale_factor=model.scale, mode="bicubic")).abs().mean() > 1e-3
    torch.testing.assert_close(batched[2:], single, atol=1e-4, rtol=0)


def test_aligner_starts_as_the_identity_and_can_translate():
    aligner = Aligner((16, 64)).eval()
    images = torch.rand(2, 3, 16, 64)
    torch.testing.assert_close(aligner(images), images, atol=1e-3, rtol=0)
    aligner.points.bias.data[::2] += 3 / 64
    torch.testing.assert_close(aligner(images)[..., :-3], images[..., 3:], atol=1e-3, rtol=0)


def test_line_baselines_have_the_published_parameter_counts():
    assert count_parameters(build_preset("esrgan", 0)) == 16_697_987
    assert count_parameters(build_preset("srcnn", 0)) == 3 * 64 * 81 + 64 * 32 + 32 * 3 * 25 + 64 + 32 + 3
