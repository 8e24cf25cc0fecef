"""The configuration and capabilities of each architecture.

Field names are the YAML keys under `model`, and are stored in model files. `width` means channels.
"""

from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta

ChannelCount = Annotated[int, Meta(ge=1, le=2048)]
LayerCount = Annotated[int, Meta(ge=0, le=32)]
BlockCount = Annotated[int, Meta(ge=1, le=32)]
Scale = Literal[2, 4]
Window = Annotated[int, Meta(ge=4, le=32)]  # the widest input of one forward pass, in line heights
WordChannelCount = Annotated[int, Meta(ge=16, le=1024, multiple_of=16)]

HR_HEIGHT = 128  # the output height of every line model, in pixels
# The recognizer of `guided` also accepts lines that are flattened from 32 pixels to this height, at the same
# width. Alphabetic text needs no more rows, and costs a third less.
FLAT_LR_HEIGHT = 20
WORD_LR_SIZE = (16, 64)  # TextZoom's height and width
WORD_HR_SIZE = (32, 128)
WORD_ASPECT_RATIO = 4
MAX_WORD_LENGTH = 25  # in characters


class Capabilities(NamedTuple):
    """An architecture's input sizes and features. Callers branch on these, not on the architecture."""

    unit: Literal["lines", "words"]
    scale: int
    lr_height: int
    width_step: int  # the input's width is a multiple of this
    max_width: int
    max_stretched: int = 0  # a line up to this wide is stretched to `max_width`, not padded or cut
    has_recognizer: bool = False
    has_separate_recognizer: bool = False  # it runs as a separate pass, before the reference glyph lookup
    has_half_generator: bool = False
    supports_text: bool = False  # accepts a transcription from the user instead of its own
    needs_boxes: bool = False  # training requires character boxes, which LR/HR pairs lack
    supports_compile: bool = False  # with torch.compile
    related_ocr_engine: str | None = None  # the OCR engine whose weights initialized its recognizer


class BaseConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An immutable configuration that rejects unknown keys."""


class ArchitectureConfig(BaseConfig, frozen=True, tag_field="architecture"):
    """The top-level configuration of a model."""

    @property
    def name(self) -> str:
        """The value of the `architecture` key."""
        return str(self.__struct_config__.tag)


class EncoderConfig(BaseConfig, frozen=True):
    """MARCONet's backbone, with a channel and block count per stage, and its Transformer."""

    backbone: Literal["residual", "resnet45"] = "residual"
    widths: tuple[ChannelCount, ...] = (64, 128, 256)
    blocks: tuple[BlockCount, ...] = (2, 3, 2)
    token_width: ChannelCount = 256
    heads: BlockCount = 4
    shared_layers: LayerCount = 4
    head_layers: LayerCount = 0
    positions: Literal["distance", "sine"] = "distance"
    classes_by: Literal["transformer", "crnn"] = "transformer"
    style_by: Literal["transformer", "psp"] = "transformer"

    def __post_init__(self) -> None:
        stage_count = 3 if self.backbone == "residual" else 5
        if len(self.widths) != stage_count or len(self.blocks) != stage_count:
            raise ValueError(
                f"`widths` and `blocks` must have {stage_count} entries for backbone {self.backbone}, "
                f"got {len(self.widths)} and {len(self.blocks)}"
            )
        if self.token_width % (2 * self.heads):
            raise ValueError(
                f"`token_width` must be a multiple of 2 * heads = {2 * self.heads}, got {self.token_width}"
            )


class PriorConfig(BaseConfig, frozen=True):
    """MARCONet's generator. Each `kind` but `stylegan` is one of the paper's ablations."""

    kind: Literal["stylegan", "codes", "features", "none"] = "stylegan"
    code_layout: Literal["spatial", "tiled"] = "spatial"
    widths: tuple[ChannelCount, ...] = (128, 96, 48, 16, 2)
    styled_levels: BlockCount = 3
    style_width: ChannelCount = 128
    style_per_character: bool = True
    candidates: BlockCount = 4
    scales: Annotated[tuple[Literal[32, 64], ...], Meta(min_length=1)] = (32, 64)

    def __post_init__(self) -> None:
        if self.sizes[-1:] not in ([64], [128]):
            raise ValueError(
                f"`widths` must have one entry per resolution, ending at 64 or 128, got {self.sizes}"
            )

    @property
    def sizes(self) -> list[int]:
        """The spatial resolution of each generator level."""
        first_size = 8 if self.code_layout == "spatial" else 4
        return [first_size << level for level in range(len(self.widths))]


class SrConfig(BaseConfig, frozen=True):
    """MARCONet's U-Net, and how the priors transform it."""

    falling: tuple[ChannelCount, ChannelCount, ChannelCount] = (48, 80, 128)  # encoder, at heights 32, 16, 8
    rising: tuple[ChannelCount, ChannelCount, ChannelCount] = (80, 48, 24)  # decoder, at heights 16, 32, 64
    blocks: BlockCount = 1
    tail_width: ChannelCount | None = None  # adds a residual block at height 128
    transform: Literal["line", "characters"] = "line"
    spectral_norm: bool = False


class MarconetConfig(ArchitectureConfig, frozen=True, tag="marconet"):
    """Li, Zuo and Loy (CVPR 2023). The defaults are the `compact` preset's."""

    scale: Scale = 4
    window: Window = 12
    encoder: EncoderConfig = EncoderConfig()
    prior: PriorConfig = PriorConfig()
    sr: SrConfig = SrConfig()
    non_categorical: bool = False

    @property
    def capabilities(self) -> Capabilities:
        return _make_line_capabilities(self.scale, self.window)._replace(
            has_recognizer=True,
            supports_text=self.prior.kind != "features",
            needs_boxes=True,
            supports_compile=True,
        )


ScriptCode = Annotated[str, Meta(pattern="^[A-Z][a-z]{3}$")]  # ISO 15924
GENERAL_HEAD = "general"
GENERAL_HEAD_SCRIPTS = ("Hani", "Latn")


class GuidedConfig(ArchitectureConfig, frozen=True, tag="guided"):
    """The generator's channel counts, and the recognizer's heads, which training adds."""

    window: Window = 16
    prior_widths: tuple[ChannelCount, ChannelCount] = (48, 64)  # at heights 16, 8
    sr_widths: tuple[ChannelCount, ChannelCount, ChannelCount] = (32, 64, 96)  # at heights 32, 16, 8
    heads: dict[ScriptCode, str] = {}  # the characters of each script's head, besides the general head
    added_character_count: Annotated[int, Meta(ge=0)] = 0  # the end of the alphabet that only those have
    router_classes: tuple[str, ...] = ()  # empty if there is no router
    stored_glyphs: str = ""  # the characters whose reference glyphs are in the model file
    has_half_generator: bool = False  # a second prior and SR network for small print, at half the resolution

    def find_head(self, script: str) -> str | None:
        """Return the name of the head that recognizes `script`, or None if there is none."""
        if script in self.heads:
            return script
        return GENERAL_HEAD if script in GENERAL_HEAD_SCRIPTS else None

    @property
    def capabilities(self) -> Capabilities:
        return _make_line_capabilities(4, self.window)._replace(
            has_recognizer=True,
            has_separate_recognizer=True,
            has_half_generator=self.has_half_generator,
            supports_text=True,
            related_ocr_engine="rapidocr",
        )


def _make_line_capabilities(scale: int, window: int) -> Capabilities:
    height = HR_HEIGHT // scale
    return Capabilities(
        unit="lines", scale=scale, lr_height=height, width_step=height // 2, max_width=height * window
    )


class PixelConfig(ArchitectureConfig, frozen=True):
    """A line model without a recognizer, which trains without labels."""

    scale: Scale = 4
    window: Window = 12

    @property
    def capabilities(self) -> Capabilities:
        return _make_line_capabilities(self.scale, self.window)._replace(supports_compile=True)


class SrcnnConfig(PixelConfig, frozen=True, tag="srcnn"):
    """Dong et al. (2014)."""

    widths: tuple[ChannelCount, ChannelCount] = (64, 32)


class EsrganConfig(PixelConfig, frozen=True, tag="esrgan"):
    """Wang et al. (2018)."""

    width: ChannelCount = 64
    growth: ChannelCount = 32
    blocks: BlockCount = 23


class WordConfig(ArchitectureConfig, frozen=True):
    """The settings that TSRN and its successors share."""

    width: WordChannelCount = 64
    blocks: BlockCount = 5
    mask_channel: bool = False

    @property
    def capabilities(self) -> Capabilities:
        height, width = WORD_LR_SIZE
        return Capabilities(
            unit="words",
            scale=2,
            lr_height=height,
            width_step=width,
            max_width=width,
            max_stretched=2 * width,
            has_recognizer=not isinstance(self, TsrnConfig),
        )


class TsrnConfig(WordConfig, frozen=True, tag="tsrn"):
    """Wang et al. (2020)."""


class TattConfig(WordConfig, frozen=True, tag="tatt"):
    """Ma, Liang and Zhang (2022)."""

    recogniser_width: WordChannelCount = 512
    non_categorical: bool = False


class AttentionRecognizerConfig(WordConfig, frozen=True):
    """Adds the sizes of an attention-based recognizer."""

    recogniser_width: WordChannelCount = 512
    recogniser_blocks: tuple[BlockCount, BlockCount, BlockCount, BlockCount, BlockCount] = (3, 4, 6, 6, 3)
    vision_layers: LayerCount = 3
    language_layers: BlockCount = 4


class LemmaConfig(AttentionRecognizerConfig, frozen=True, tag="lemma"):
    """Guo et al. (2023)."""

    non_categorical: bool = False


class TsrnLinesConfig(TsrnConfig, frozen=True, tag="tsrn-lines"):
    """TSRN on whole lines."""

    scale: Scale = 4

    @property
    def capabilities(self) -> Capabilities:
        return _make_word_window_capabilities(self.scale)


class TattLinesConfig(TattConfig, frozen=True, tag="tatt-lines"):
    """TATT on whole lines."""

    scale: Scale = 4

    @property
    def capabilities(self) -> Capabilities:
        return _make_word_window_capabilities(self.scale)._replace(has_recognizer=True)


class TbsrnConfig(AttentionRecognizerConfig, frozen=True, tag="tbsrn"):
    """Chen et al. (2021), on whole lines. Its recognizer is used only in the training loss."""

    scale: Scale = 4

    @property
    def capabilities(self) -> Capabilities:
        return _make_word_window_capabilities(self.scale)


def _make_word_window_capabilities(scale: int) -> Capabilities:
    """Return capabilities for windows of a word's aspect ratio, which the word recognizers require."""
    capabilities = _make_line_capabilities(scale, WORD_ASPECT_RATIO)
    return capabilities._replace(width_step=capabilities.max_width)


ModelConfig = (
    MarconetConfig
    | GuidedConfig
    | SrcnnConfig
    | EsrganConfig
    | TsrnConfig
    | TattConfig
    | LemmaConfig
    | TsrnLinesConfig
    | TattLinesConfig
    | TbsrnConfig
)
