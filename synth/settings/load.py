"""Settings are built in layers: a preset, then a YAML file, then individual overrides."""

import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, to_builtins

from corpora import Split, TextSettings
from corpora.settings import Probability
from corpora.splits import SplitName
from degradations.common.errors import InputError
from degradations.common.settings import apply_overrides, read_yaml
from synth.settings.page import PageSettings
from synth.settings.presets import Styles
from synth.shards.manifest import HR_HEIGHT, Layout

_STYLE_NAMES = Styles.__struct_fields__
PRESETS = ("mixed", *_STYLE_NAMES)


class HeldOut(Struct, frozen=True, forbid_unknown_fields=True):
    """The fraction of each input that `val` and `test` each get. With 0, all splits share that input."""

    text: Annotated[float, Meta(ge=0.01, le=0.4)] = 0.1
    backgrounds: Annotated[float, Meta(ge=0, le=0.4)] = 0.1
    fonts: Annotated[float, Meta(ge=0, le=0.4)] = 0


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """Everything but the seed that determines a dataset. Field names and their order feed its fingerprint."""

    text: TextSettings = TextSettings()
    fonts: tuple[str, ...] = ()
    backgrounds: tuple[str, ...] = ()
    background_share: Probability = 1
    """The fraction of samples that use `backgrounds`, if there are any."""
    height: Annotated[int, Meta(ge=24, le=192)] = HR_HEIGHT
    degrade: str | None = None
    """The name or YAML file of a recipe, which is applied to each sample at scale 1."""
    degrade_encoding: str | None = None
    image_format: Literal["png", "jpeg"] | None = None
    """By default JPEG if the samples are degraded or under 128 px high, and so are no SR ground truth."""
    vertical: Probability = 0
    """The fraction of Chinese and Japanese lines that run top to bottom."""
    split: SplitName | None = None
    held_out: HeldOut = HeldOut()
    looks: Styles = Styles()
    layout: Layout = "line"
    page: PageSettings = PageSettings()

    @property
    def is_lossy(self) -> bool:
        """Whether the images are stored as JPEG."""
        if self.image_format:
            return self.image_format == "jpeg"
        return bool(self.degrade) or self.height < HR_HEIGHT

    def get_split(self, kind: Literal["text", "backgrounds", "fonts"]) -> Split | None:
        """Return the partition of this kind of input to use, or None to use all of it."""
        fraction = getattr(self.held_out, kind)
        return Split(self.split, fraction) if self.split and fraction else None

    def to_dict(self) -> dict[str, Any]:
        """Return the settings as JSON-compatible data. Bytes of a path that are not UTF-8 become U+FFFD."""
        text = json.dumps(to_builtins(self), ensure_ascii=False)
        return json.loads(text.encode(errors="surrogateescape").decode(errors="replace"))

    def check_layout(self, layout: Layout) -> None:
        """Raise `InputError` unless `self.layout` is `layout` and no setting of the other one is set."""
        if self.layout != layout:
            renderer_name = "PageRenderer" if self.layout == "page" else "Renderer"
            raise InputError(f"`layout` is `{self.layout}`; expected `{layout}`. Use {renderer_name}.")
        default = Settings()
        if layout == "line" and self.page != default.page:
            raise InputError(
                "`page` (--dpi, --perspective, --curl) applies only to pages. Add --layout page."
            )
        is_changed = {
            "`height` (--height)": self.height != default.height,
            "`vertical` (--vertical)": self.vertical != default.vertical,
            "`looks` (--preset)": self.looks != default.looks,
            "`text.length` (--length)": self.text.length != default.text.length,
            "`text.single_word`": self.text.single_word != default.text.single_word,
        }
        if layout == "page" and (name := next(filter(is_changed.get, is_changed), None)):
            raise InputError(f"{name} applies only to lines. Omit it, and set pages by --dpi and `page`.")


def load_settings(
    preset: str | None = None,
    config: str | PathLike[str] | None = None,
    *,
    encoding: str | None = None,
    **changes: Any,
) -> Settings:
    """Build and validate render settings.

    Args:
        preset: One of `PRESETS`. It overrides the preset in `config`.
        config: A YAML file of settings.
        encoding: The encoding of `config`; by default detected.
        **changes: Overrides, nested like the YAML. They take precedence over `preset` and `config`.

    Raises:
        InputError: A key is unknown, a value is out of range, or `config` is unreadable.
    """
    file_overrides = read_yaml(Path(config), encoding) if config else {}
    if not isinstance(file_overrides, dict):
        raise InputError(
            f"{config} must be a mapping, such as `preset: scene`; got {type(file_overrides).__name__}."
        )
    file_preset = file_overrides.pop("preset", None)
    if preset:
        settings = _apply_preset(_apply_layer(Settings(), file_overrides, config), preset)
    else:
        settings = _apply_layer(_apply_preset(Settings(), file_preset or "mixed"), file_overrides, config)
    return _apply_layer(settings, changes, "Settings")


def _apply_preset(settings: Settings, preset: str) -> Settings:
    """Give the style named `preset` all the weight. `mixed` leaves the weights unchanged."""
    if preset not in PRESETS:
        raise InputError(f"Unknown preset `{preset}`. Choose from {', '.join(PRESETS)}.")
    weights = {name: {"weight": int(name == preset)} for name in _STYLE_NAMES}
    return settings if preset == "mixed" else apply_overrides(settings, {"looks": weights}, preset)


def _apply_layer(settings: Settings, layer: Mapping[str, Any], source: object) -> Settings:
    """Apply `layer`, in which the key `look` is shorthand for the same override of each of `looks`."""
    overrides = dict(layer)
    if "look" in overrides:
        settings = apply_overrides(
            settings, {"looks": dict.fromkeys(_STYLE_NAMES, overrides.pop("look"))}, source
        )
    return apply_overrides(settings, overrides, source)
