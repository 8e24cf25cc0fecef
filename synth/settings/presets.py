"""The three styles that presets mix.

Real crops are tight and often condensed. The weights and the geometry were chosen with benchmarks/ocr.py.
"""

from msgspec import Struct

from synth.settings.style import Effect, Style, Surfaces

PAPER = Style()

DOCUMENT = Style(
    weight=0.46,
    regular=0.8,
    height=(0.75, 1),
    margin=(0, 0.15),
    tight=0.85,
    stretch=Effect(0.65, (0.55, 1.1)),
    thickening=Effect(0.3, (0.003, 0.022)),
    spacing=Effect(0.35, (-0.05, 0.2)),
    slant=Effect(0.05, (-3, 12)),
    rotation=Effect(0.4, (-1.5, 1.5)),
    curve=Effect(0.08, (-0.12, 0.12)),
    wander=Effect(0.12, PAPER.wander.range),
    dot_matrix=Effect(0.18, PAPER.dot_matrix.range),
    surfaces=Surfaces(paper=1),
    contrast=32,
    uneven_ink=Effect(0.45, PAPER.uneven_ink.range),
    uneven_light=Effect(0.3, (0.05, 0.3)),
    grain=Effect(0.3, PAPER.grain.range),
    rules=Effect(0.2, PAPER.rules.range),
    stamp=Effect(0.08, PAPER.stamp.range),
    show_through=Effect(0.08, PAPER.show_through.range),
    specks=Effect(0.12, PAPER.specks.range),
    neighbours=0.25,
)

SCENE = Style(
    weight=0.46,
    height=(0.78, 1),
    margin=(0, 0.15),
    tight=0.9,
    stretch=Effect(0.6, (0.55, 1.2)),
    thickening=Effect(0.45, (0.005, 0.028)),
    spacing=Effect(0.4, (-0.06, 0.2)),
    slant=Effect(0.2, PAPER.slant.range),
    rotation=Effect(0.45, PAPER.rotation.range),
    perspective=Effect(0.25, PAPER.perspective.range),
    curve=Effect(0.1, PAPER.curve.range),
    dot_matrix=Effect(0.015, PAPER.dot_matrix.range),
    surfaces=Surfaces(photo=0.15, paper=0.15, board=0.7),
    contrast=36,
    outline=Effect(0.13, PAPER.outline.range),
    shadow=Effect(0.13, PAPER.shadow.range),
    gradient=0.12,
    uneven_ink=Effect(0.12, (0.1, 0.35)),
    uneven_light=Effect(0.5, PAPER.uneven_light.range),
    grain=Effect(0.2, PAPER.grain.range),
    rules=Effect(0.12, (2, 7)),
    neighbours=0.15,
)


class Styles(Struct, frozen=True, forbid_unknown_fields=True):
    """Each line samples one, in proportion to their weights."""

    paper: Style = PAPER
    document: Style = DOCUMENT
    scene: Style = SCENE

    def __post_init__(self) -> None:
        if not (self.paper.weight or self.document.weight or self.scene.weight):
            raise ValueError("At least one of `looks` must have a `weight` above 0")
