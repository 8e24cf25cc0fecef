"""The named training configurations that `--preset` selects."""

from msgspec.structs import replace

from train.config import (
    AugmentationConfig,
    CropConfig,
    DegradationConfig,
    EarlyStageConfig,
    MarconetLossConfig,
    PixelLossConfig,
    RestorationConfig,
    TrainConfig,
)
from train.models.config import (
    WORD_ASPECT_RATIO,
    EncoderConfig,
    EsrganConfig,
    GuidedConfig,
    LemmaConfig,
    MarconetConfig,
    PriorConfig,
    SrcnnConfig,
    SrConfig,
    TattConfig,
    TattLinesConfig,
    TbsrnConfig,
    TsrnConfig,
    TsrnLinesConfig,
)

DEFAULT_PRESET = "compact"

_TINY = TrainConfig(
    model=MarconetConfig(
        encoder=EncoderConfig(widths=(16, 32, 64), blocks=(1, 1, 1), token_width=64, shared_layers=1),
        prior=PriorConfig(widths=(32, 16, 8, 4), styled_levels=2, style_width=32),
        sr=SrConfig(falling=(16, 16, 32), rising=(16, 16, 8)),
    ),
    crops=CropConfig(length=3, slots=8),
    recogniser=EarlyStageConfig(batch=8, rate=3e-3, warmup=30),
    restoration=RestorationConfig(batch=8, rate=3e-3, warmup=30),
    steps=1500,
    validation_lines=128,
    validate_every=500,
)

_PAPER = TrainConfig(
    model=MarconetConfig(
        window=8,
        encoder=EncoderConfig(
            backbone="resnet45",
            widths=(32, 64, 128, 256, 512),
            blocks=(3, 4, 6, 6, 3),
            token_width=512,
            heads=8,
            shared_layers=2,
            head_layers=1,
            positions="sine",
        ),
        prior=PriorConfig(
            code_layout="tiled",
            widths=(512, 512, 512, 512, 256, 128),
            styled_levels=6,
            style_width=512,
            style_per_character=False,
            candidates=1,
        ),
        sr=SrConfig(
            falling=(64, 128, 256),
            rising=(256, 256, 256),
            tail_width=64,
            transform="characters",
            spectral_norm=True,
        ),
    ),
    crops=CropConfig(length=8, slots=16),
    losses=MarconetLossConfig(
        pixel_mse=0,
        ink=0,
        structure=20,
        structure_by="l1",
        classes_by="ctc",
        giou=1,
        perceptual=0.5,
        adversarial=0.02,
    ),
    recogniser=EarlyStageConfig(batch=64, optimiser="adam", rate=3e-4, warmup=500, share=0.05),
    prior=EarlyStageConfig(
        batch=4, optimiser="adam", rate=1e-4, betas=(0, 0.99), schedule="constant", share=0.3
    ),
    restoration=RestorationConfig(batch=4, optimiser="adam", rate=1e-4, schedule="plateau", prior_rate=1e-6),
    steps=600_000,
    validate_every=5000,
)

_GUIDED = TrainConfig(
    model=GuidedConfig(),
    crops=CropConfig(length=4, slots=20, foreign_share=0.03, variations=AugmentationConfig()),
    losses=None,
    mixed_loss=True,
    degradations=(
        DegradationConfig("capture", weight=6),
        DegradationConfig("marconet", weight=3),
        DegradationConfig("bsrgan-camera", weight=1),
    ),
    recogniser=EarlyStageConfig(
        batch=8, optimiser="relative-adam", rate=3e-4, betas=(0.9, 0.999), clip=1, warmup=30, share=0.3
    ),
    restoration=RestorationConfig(batch=8, rate=1.3e-3, clip=1, warmup=60),
    steps=12_000,
    validate_every=1000,
)

_HEAD = replace(
    _GUIDED,
    crops=CropConfig(
        length=9,
        slots=40,
        foreign_share=0,
        worn_share=0.15,
        flat_share=0.4,
        variations=AugmentationConfig(
            tight=0.18,
            loose=0.1,
            scanned=0.25,
            recoloured=0.02,
            stamped=0.02,
            grey=0.2,
            repainted=0.05,
            dimmed=0.03,
        ),
    ),
    mixed_loss=False,
    degradations=(DegradationConfig("capture", weight=9), DegradationConfig("scan", weight=1)),
    recogniser=None,
    head=EarlyStageConfig(
        batch=16, optimiser="relative-muon", rate=4e-3, betas=(0.9, 0.995), clip=1, warmup=20, share=0.95
    ),
    router=EarlyStageConfig(batch=32, optimiser="adam", rate=3e-2, warmup=5, share=0.05),
    steps=4000,
)

_TSRN = TrainConfig(
    model=TsrnConfig(),
    crops=None,
    losses=None,
    degradations=(DegradationConfig("capture"),),  # the other recipes make a word 32 pixels high illegible
    recogniser=EarlyStageConfig(batch=64),
    restoration=RestorationConfig(
        batch=64, optimiser="adam", betas=(0.5, 0.999), clip=0.25, schedule="constant"
    ),
    steps=135_000,  # 500 epochs of TextZoom
)

_LINE_BASELINE = TrainConfig(
    model=TsrnLinesConfig(),
    crops=CropConfig(length=WORD_ASPECT_RATIO, slots=16, foreign_share=0),
    losses=None,
    recogniser=EarlyStageConfig(batch=32),
    restoration=replace(_TSRN.restoration, batch=16),
    steps=300_000,
    validate_every=5000,
)

PRESETS = {
    "compact": TrainConfig(),
    "guided": _GUIDED,
    "head": _HEAD,
    "paper": _PAPER,
    "tiny": _TINY,
    "srcnn": replace(
        _LINE_BASELINE,
        model=SrcnnConfig(),
        pixel_losses=PixelLossConfig(mse=1),
        restoration=RestorationConfig(batch=16, optimiser="adam"),
    ),
    "esrgan": replace(
        _LINE_BASELINE,
        model=EsrganConfig(),
        pixel_losses=PixelLossConfig(l1=0.01, perceptual=1, adversarial=0.005),
        pretraining=EarlyStageConfig(batch=16, optimiser="adam", rate=2e-4, share=0.6),
        restoration=RestorationConfig(batch=16, optimiser="adam", rate=1e-4, schedule="halve"),
    ),
    "tsrn-lines": _LINE_BASELINE,
    "tbsrn": replace(_LINE_BASELINE, model=TbsrnConfig()),
    "tatt-lines": replace(_LINE_BASELINE, model=TattLinesConfig()),
    "tsrn": _TSRN,
    "tatt": replace(_TSRN, model=TattConfig(), steps=160_000),
    "lemma": replace(
        _TSRN, model=LemmaConfig(), steps=160_000, restoration=replace(_TSRN.restoration, schedule="halve")
    ),
}
