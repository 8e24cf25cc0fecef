"""The configuration of a training run. The defaults are the `compact` preset.

Field names are the YAML keys, which docs/training.md lists.
"""

from typing import Annotated, Literal

from msgspec import Meta

from train.models.config import (
    MAX_WORD_LENGTH,
    WORD_ASPECT_RATIO,
    BaseConfig,
    ChannelCount,
    MarconetConfig,
    ModelConfig,
    PixelConfig,
    WordConfig,
)

LossWeight = Annotated[float, Meta(ge=0, le=1e6)]
PositiveFloat = Annotated[float, Meta(gt=0, le=1e6)]
PositiveInt = Annotated[int, Meta(ge=1, le=10**9)]
Probability = Annotated[float, Meta(ge=0, lt=1)]


class DegradationConfig(BaseConfig, frozen=True):
    """A degradation recipe and its sampling weight."""

    recipe: str  # a built-in name or the path of a YAML file
    weight: PositiveFloat = 1
    text: Literal["any", "narrow", "wide"] = "any"  # East Asian width; wide text tolerates less degradation


class AugmentationConfig(BaseConfig, frozen=True):
    """Augmentation probabilities. A line gets at most one crop and one color augmentation."""

    tight: Probability = 0.38
    loose: Probability = 0.14
    framed: Probability = 0.2  # applies only to short lines on a sign background

    scanned: Probability = 0.17
    recoloured: Probability = 0.06
    stamped: Probability = 0.05
    grey: Probability = 0.06
    repainted: Probability = 0.27
    dimmed: Probability = 0.07

    def __post_init__(self) -> None:
        for keys in ("tight", "loose"), ("scanned", "recoloured", "stamped", "grey", "repainted", "dimmed"):
            total = sum(getattr(self, key) for key in keys)
            if total > 1:
                raise ValueError(f"crops.variations: {' + '.join(keys)} must be <= 1, got {total:g}")


class CropConfig(BaseConfig, frozen=True):
    """How the training examples of a line model are cropped and augmented."""

    length: Annotated[int, Meta(ge=1, le=32)] = 8  # crop width in line heights
    slots: Annotated[int, Meta(ge=1, le=128)] = 24  # maximum character count; a longer crop is truncated
    foreign_share: Probability = 0.06  # probability of scrambled, out-of-vocabulary characters
    blank_share: Probability = 0.01  # probability of a crop without text
    variations: AugmentationConfig | None = None
    worn_share: Probability = 0  # probability of typewriter defects, in the `head` and `router` stages
    flat_share: Probability = 0  # probability of a batch at `FLAT_LR_HEIGHT`, in the same stages


class MarconetLossConfig(BaseConfig, frozen=True):
    """MARCONet's loss weights, for pixel values in [-1, 1] and boxes in HR pixels."""

    pixel_l1: LossWeight = 10
    pixel_mse: LossWeight = 5
    ink: LossWeight = 2  # the text mask that the SR network predicts
    structure: LossWeight = 2  # the per-character masks that the prior generates
    structure_by: Literal["cross-entropy", "l1"] = "cross-entropy"
    heat: LossWeight = 2  # the heatmap of character centers
    classes: LossWeight = 1
    classes_by: Literal["centres", "ctc"] = "centres"
    boxes: LossWeight = 0.1
    giou: LossWeight = 0
    perceptual: LossWeight = 0
    perceptual_network: Literal["vgg16", "vgg19"] = "vgg16"
    perceptual_weights: str | None = None  # path of a local file; None downloads the weights
    adversarial: LossWeight = 0
    critic_width: ChannelCount = 64  # base channels of the discriminator
    critic_sees_structure: bool = True  # condition the discriminator on the structure mask


class PixelLossConfig(BaseConfig, frozen=True):
    """The loss weights of SRCNN and ESRGAN, for pixel values in [0, 1]."""

    l1: LossWeight = 0
    mse: LossWeight = 0
    perceptual: LossWeight = 0
    perceptual_network: Literal["vgg16", "vgg19"] = "vgg16"
    perceptual_weights: str | None = None  # path of a local file; None downloads the weights
    adversarial: LossWeight = 0  # relativistic average GAN loss
    critic_width: ChannelCount = 64  # base channels of the discriminator


class StageConfig(BaseConfig, frozen=True):
    """The optimizer settings of one training stage."""

    batch: Annotated[int, Meta(ge=1, le=8192)] = 128  # batch size per device and forward pass
    accumulate: Annotated[int, Meta(ge=1, le=1024)] = 1  # gradient accumulation steps
    optimiser: Literal["muon", "adam", "relative-adam", "relative-muon"] = "muon"
    rate: PositiveFloat = 1e-3  # peak learning rate
    betas: tuple[Probability, Probability] = (0.9, 0.99)
    clip: PositiveFloat = 5  # maximum gradient norm
    warmup: PositiveInt = 100  # steps
    schedule: Literal["linear", "plateau", "halve", "constant"] = "linear"


class EarlyStageConfig(StageConfig, frozen=True):
    """The settings of a stage that precedes the restoration stage."""

    share: Annotated[float, Meta(gt=0, le=1)] = 0.15  # fraction of the run's steps or minutes


class RestorationConfig(StageConfig, frozen=True):
    """The settings of the last stage, which uses the remaining steps or minutes."""

    prior_rate: PositiveFloat | None = None  # learning rate of the codebook and generator; None uses `rate`


class TrainConfig(BaseConfig, frozen=True):
    """The complete configuration of a run. Construction raises `ValueError` for conflicting keys."""

    model: ModelConfig = MarconetConfig()
    crops: CropConfig | None = CropConfig()
    losses: MarconetLossConfig | None = MarconetLossConfig()
    pixel_losses: PixelLossConfig | None = None
    mixed_loss: bool = False
    degradations: Annotated[tuple[DegradationConfig, ...], Meta(min_length=1)] = (
        DegradationConfig("marconet", weight=0.55),
        DegradationConfig("capture", weight=0.45),
    )
    recogniser: EarlyStageConfig | None = EarlyStageConfig()
    head: EarlyStageConfig | None = None  # of `guided`; with this or `router`, no other stage runs
    router: EarlyStageConfig | None = None
    half_generator: EarlyStageConfig | None = None  # of `guided`; with this, no other stage runs
    prior: EarlyStageConfig | None = None
    pretraining: EarlyStageConfig | None = None  # L1 only, before `pixel_losses` apply
    restoration: RestorationConfig = RestorationConfig()
    steps: PositiveInt | None = 20_000
    minutes: PositiveFloat | None = None
    seed: Annotated[int, Meta(ge=0, le=2**32 - 1)] = 0
    validation_lines: Annotated[int, Meta(ge=1, le=100_000)] = 256
    validate_every: PositiveInt = 2000
    checkpoint_minutes: PositiveFloat = 5
    compile: bool | None = None  # None compiles on a GPU if the stage is long enough to amortize it

    def __post_init__(self) -> None:
        if (self.steps is None) == (self.minutes is None):
            raise ValueError(
                "exactly one of `steps` and `minutes` must be set and the other null, "
                f"got steps={self.steps} and minutes={self.minutes}"
            )
        self._check_data()
        self._check_recognizer()
        self._check_pixel_losses()
        if isinstance(self.model, MarconetConfig):
            self._check_marconet(self.model)
        elif self.losses or self.prior or self.restoration.prior_rate:
            raise ValueError(
                "`losses`, `prior` and `restoration.prior_rate` apply only to architecture marconet "
                f"and must be null for {self.model.name}"
            )

    @property
    def trains_scripts(self) -> bool:
        """Whether the run trains a script head or the router, and nothing else."""
        return bool(self.head or self.router)

    def _check_data(self) -> None:
        is_line_model = self.model.capabilities.unit == "lines"
        if (self.crops is not None) != is_line_model:
            expected = "set" if is_line_model else "null"
            raise ValueError(f"`crops` must be {expected} for architecture {self.model.name}")
        crops = self.crops
        if (
            isinstance(self.model, WordConfig)
            and crops
            and (crops.length != WORD_ASPECT_RATIO or crops.slots > MAX_WORD_LENGTH)
        ):
            raise ValueError(
                f"architecture {self.model.name} requires crops.length = {WORD_ASPECT_RATIO} and "
                f"crops.slots <= {MAX_WORD_LENGTH}, got {crops.length} and {crops.slots}"
            )
        text_widths = {degradation.text for degradation in self.degradations}
        if text_widths in ({"narrow"}, {"wide"}):
            raise ValueError(
                "`degradations` must cover narrow and wide text, "
                f"but every recipe has `text: {text_widths.pop()}`"
            )

    def _check_recognizer(self) -> None:
        capabilities = self.model.capabilities
        if (self.trains_scripts or self.half_generator) and not capabilities.has_separate_recognizer:
            raise ValueError(
                "`half_generator`, `head` and `router` apply only to `guided` "
                f"and must be null for {self.model.name}"
            )
        if self.trains_scripts and self.half_generator:
            raise ValueError(
                "`half_generator` must be null if `head` or `router` is set; train it separately"
            )
        if self.mixed_loss and not capabilities.has_recognizer:
            raise ValueError(
                f"`mixed_loss` trains a recognizer, but architecture {self.model.name} has none; "
                "set it to false"
            )
        if not capabilities.has_separate_recognizer and (
            self.recogniser is None or self.recogniser.share == 1
        ):
            raise ValueError(
                f"`recogniser` must be set, with share < 1, for architecture {self.model.name}; "
                "only `guided` accepts null or a share of 1"
            )

    def _check_pixel_losses(self) -> None:
        is_pixel_model = isinstance(self.model, PixelConfig)
        if (self.pixel_losses is not None) != is_pixel_model:
            expected = "set" if is_pixel_model else "null"
            raise ValueError(f"`pixel_losses` must be {expected} for architecture {self.model.name}")
        if self.pretraining and not is_pixel_model:
            raise ValueError(
                f"`pretraining` applies only to srcnn and esrgan and must be null for {self.model.name}"
            )

    def _check_marconet(self, model: MarconetConfig) -> None:
        assert self.crops is not None
        assert self.recogniser is not None
        if self.losses is None:
            raise ValueError("`losses` must be set for architecture marconet")
        kind = model.prior.kind
        if kind != "stylegan" and self.prior:
            raise ValueError(
                f"the `prior` stage requires model.prior.kind = stylegan, got {kind}; set `prior: null`"
            )
        if kind != "stylegan" and self.losses.adversarial and self.losses.critic_sees_structure:
            raise ValueError(
                f"model.prior.kind = {kind} generates no structure masks; "
                "set `losses.critic_sees_structure: false`"
            )
        if self.prior and (total := self.prior.share + self.recogniser.share) >= 1:
            raise ValueError(f"recogniser.share + prior.share must be < 1, got {total:g}")
        if model.encoder.positions == "sine" and model.window > self.crops.length:
            raise ValueError(
                f"with sine positions, model.window must be <= crops.length ({self.crops.length}), "
                f"got {model.window}"
            )
