import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.t2CharStringPen import T2CharStringPen
from fontTools.pens.ttGlyphPen import TTGlyphPen


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("SYNTHGEN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def build_font(tmp_path):
    """Build a font of 1000 units per em. `shapes` maps each character to a rectangle, or None if empty."""

    def build(name, shapes, family="Test", cff=False, shared="", features="", edit=None):
        if isinstance(shapes, str):
            shapes = {character: (50, 0, 300 + 7 * index, 700) for index, character in enumerate(shapes)}
        outlines = {".notdef": (10, 10, 590, 690), "shared": (100, 100, 500, 500)}
        outlines |= {f"uni{ord(character):04X}": shape for character, shape in shapes.items()}
        builder = FontBuilder(1000, isTTF=not cff)
        builder.setupGlyphOrder(list(outlines))
        builder.setupCharacterMap(
            {ord(character): f"uni{ord(character):04X}" for character in shapes}
            | {ord(character): "shared" for character in shared}
        )
        glyphs = {glyph: _build_rectangle_glyph(shape, cff) for glyph, shape in outlines.items()}
        builder.setupCFF(family, {}, glyphs, {}) if cff else builder.setupGlyf(glyphs)
        builder.setupHorizontalMetrics(
            {glyph: (800, shape[0] if shape else 0) for glyph, shape in outlines.items()}
        )
        builder.setupHorizontalHeader(ascent=880, descent=-120)
        builder.setupNameTable({"familyName": family, "styleName": "Regular"})
        builder.setupOS2(usWeightClass=400)
        builder.setupPost()
        if features:
            builder.addOpenTypeFeatures(features)
        if edit:
            edit(builder)
        path = tmp_path / "fonts" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        builder.save(path)
        return path

    return build


def _build_rectangle_glyph(shape, cff):
    pen = T2CharStringPen(800, None) if cff else TTGlyphPen(None)
    if shape:
        x0, y0, x1, y1 = shape
        pen.moveTo((x0, y0))
        for corner in ((x0, y1), (x1, y1), (x1, y0)):
            pen.lineTo(corner)
        pen.closePath()
    return pen.getCharString() if cff else pen.glyph()
