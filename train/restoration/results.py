"""The result of restoring a line."""

from typing import Any, NamedTuple

import numpy as np

Box = tuple[float, float, float, float]  # x0, y0, x1, y1


class Character(NamedTuple):
    """One recognized character other than a space."""

    text: str  # U+FFFD if the model finds it out of its vocabulary
    box: Box  # in the input's pixels
    confidence: float
    follows_space: bool


class RestoredLine(NamedTuple):
    """A restored line and its transcription.

    Attributes:
        image: RGB uint8.
        characters: In reading order.
        restored_share: The mean blend weight of the model's image: 0 for the bicubic upscale, up to 1.
        prior: The structure prior at the size of `image`, if it was requested.
        was_sharp: The input had more detail than the model's input can hold, so it was mostly kept.
        is_recognized: False for an unsupported script or an illegible line, which has no `characters`.
        is_upside_down: `image` and the boxes refer to the input rotated by 180 degrees. Only on pages.
    """

    image: np.ndarray
    characters: list[Character]
    restored_share: float
    prior: np.ndarray | None = None
    was_sharp: bool = False
    is_recognized: bool = True
    is_upside_down: bool = False

    @property
    def text(self) -> str:
        """The transcription, with its spaces."""
        return "".join(f" {c.text}" if c.follows_space else c.text for c in self.characters).strip()

    def to_record(self) -> dict[str, Any]:
        """Return the line's fields of a row of readings.jsonl."""
        characters = [
            {"text": c.text, "box": c.box, "confidence": round(c.confidence, 4)} for c in self.characters
        ]
        return {"text": self.text, "restored_share": round(self.restored_share, 3), "characters": characters}
