"""Invisible text over a scan, for searching and copying."""

import io
from collections.abc import Iterator, Sequence
from itertools import batched, zip_longest

import numpy as np
import pikepdf
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from pikepdf import Dictionary, Matrix, Name

from train.documents.pdf.content import PageContent, add_font
from train.documents.typed_text import TypedCharacter
from train.restoration.page_results import PageLine

FONT_NAME = "Invisible"
UNITS_PER_EM = 1000  # every character is one em wide; the text matrix stretches each word to its box
ASCENT = 800
DESCENT = -200
FONT_SIZE_FRACTION = 0.7  # of the line height
MAX_LEVELED_SLOPE = 0.07  # a line with less skew is written level, or viewers would break it apart
MAX_CMAP_BLOCK_LENGTH = 100  # the limit of the CMap format


class TextLayer:
    """The invisible text of one document. All pages share a font, whose codes are assigned on first use."""

    def __init__(self, pdf: pikepdf.Pdf) -> None:
        self._pdf = pdf
        self._font = pdf.make_indirect(Dictionary())
        self._codes: dict[str, int] = {}

    def add_lines(
        self, content: PageContent, lines: Sequence[PageLine], to_user_space: Matrix
    ) -> PageContent:
        """Return `content` with the recognized words of `lines`, or `content` itself if there are none.

        Args:
            content: The content of a page. It is not modified.
            lines: In reading order.
            to_user_space: Maps the pixel coordinates of `lines` to the page's user space.
        """
        words = [word for line in lines for word in _compute_word_matrices(line)]
        if not words:
            return content
        resources, font_name = add_font(content.resources, self._font, FONT_NAME)
        instructions = [b"q BT 3 Tr %s 1 Tf" % font_name.unparse()]
        for text, matrix in words:
            codes = (self._codes.setdefault(character, len(self._codes) + 1) for character in text)
            digits = b"".join(b"%04x" % code for code in codes)
            instructions.append(b"%s Tm <%s> Tj" % ((matrix @ to_user_space).encode(), digits))
        # The text comes first, where the graphics state is the initial one whatever the page does later.
        stream = self._pdf.make_stream(b"\n".join([*instructions, b"ET Q\n"]))
        return PageContent([stream, *content.streams], resources)

    def finalize(self) -> None:
        """Complete the font. Call this once, after the last `add_lines`."""
        font_name = Name(f"/{FONT_NAME}")
        descriptor = Dictionary(
            Type=Name.FontDescriptor,
            FontName=font_name,
            Flags=5,  # fixed pitch, symbolic
            FontBBox=[0, DESCENT, UNITS_PER_EM, ASCENT],
            ItalicAngle=0,
            Ascent=ASCENT,
            Descent=DESCENT,
            CapHeight=ASCENT,
            StemV=80,
            FontFile2=self._pdf.make_stream(_build_box_font()),
        )
        descendant = Dictionary(
            Type=Name.Font,
            Subtype=Name.CIDFontType2,
            BaseFont=font_name,
            DW=UNITS_PER_EM,
            CIDSystemInfo=Dictionary(Registry="Adobe", Ordering="Identity", Supplement=0),
            FontDescriptor=self._pdf.make_indirect(descriptor),
            CIDToGIDMap=self._pdf.make_stream(b"\0\1" * (len(self._codes) + 1)),
        )
        self._font.Type = Name.Font
        self._font.Subtype = Name.Type0
        self._font.BaseFont = font_name
        self._font.Encoding = Name("/Identity-H")
        self._font.DescendantFonts = pikepdf.Array([self._pdf.make_indirect(descendant)])
        self._font.ToUnicode = self._pdf.make_stream(self._build_unicode_cmap())

    def _build_unicode_cmap(self) -> bytes:
        entries = [f"<{code:04x}> <{text.encode('utf-16-be').hex()}>" for text, code in self._codes.items()]
        blocks = batched(entries, MAX_CMAP_BLOCK_LENGTH)
        rows = [
            "/CIDInit /ProcSet findresource begin 12 dict begin begincmap",
            "/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def",
            "/CMapName /Adobe-Identity-UCS def /CMapType 2 def",
            "1 begincodespacerange <0000> <ffff> endcodespacerange",
            *(f"{len(block)} beginbfchar {' '.join(block)} endbfchar" for block in blocks),
            "endcmap CMapName currentdict /CMap defineresource pop end end",
        ]
        return "\n".join(rows).encode()


def _compute_word_matrices(line: PageLine) -> Iterator[tuple[str, Matrix]]:
    """Yield each word with its trailing space, and the text matrix that stretches it up to the next word."""
    if not (words := line.words):
        return
    quads = _align_words(np.array([word.corners for word in words], float))
    for word, quad, next_quad in zip_longest(words, quads, quads[1:]):
        if isinstance(word.characters[0], TypedCharacter):
            continue
        baseline_vector = quad[1] - quad[0]
        height_vector = quad[3] - quad[0]
        if not (baseline_vector.any() and height_vector.any()):
            continue
        direction = baseline_vector / np.linalg.norm(baseline_vector)
        text = word.text if next_quad is None else f"{word.text} "
        end = quad[1] if next_quad is None else next_quad[0]
        advance = direction * max((end - quad[0]) @ direction, 1) / len(text)
        baseline_fraction = (1 - FONT_SIZE_FRACTION) / 2 + FONT_SIZE_FRACTION * ASCENT / UNITS_PER_EM
        origin = quad[0] + baseline_fraction * height_vector
        yield text, Matrix(*advance, *(-FONT_SIZE_FRACTION * height_vector), *origin)


def _align_words(quads: np.ndarray) -> np.ndarray:
    """Move the N×4×2 word corners of a nearly horizontal or vertical line onto one axis-parallel line."""
    chord = np.abs(quads[-1, 1] - quads[0, 0])
    if chord.min() >= MAX_LEVELED_SLOPE * chord.max():
        return quads
    main_axis = int(chord.argmax())
    cross_axis = 1 - main_axis
    centers = quads[..., cross_axis].mean(1)
    line_height = np.linalg.norm(quads[0, 3] - quads[0, 0])
    if np.ptp(centers) > chord.min() + line_height:  # a curved line
        return quads
    leveled = np.empty_like(quads)
    leveled[..., main_axis] = (quads[..., main_axis] + quads[:, ::-1, main_axis]) / 2
    leveled[:, :2, cross_axis] = quads[:, :2, cross_axis].mean()
    leveled[:, 2:, cross_axis] = quads[:, 2:, cross_axis].mean()
    return leveled


def _build_box_font() -> bytes:
    """Return a TrueType font whose one glyph fills the em. Viewers skip rotated text with empty glyphs."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, DESCENT))
    for corner in (0, ASCENT), (UNITS_PER_EM, ASCENT), (UNITS_PER_EM, DESCENT):
        pen.lineTo(corner)
    pen.closePath()
    glyph_names = [".notdef", "box"]
    builder = FontBuilder(UNITS_PER_EM)
    builder.setupGlyphOrder(glyph_names)
    builder.setupCharacterMap({})
    builder.setupGlyf(dict.fromkeys(glyph_names, pen.glyph()))
    builder.setupHorizontalMetrics(dict.fromkeys(glyph_names, (UNITS_PER_EM, 0)))
    builder.setupHorizontalHeader(ascent=ASCENT, descent=DESCENT)
    builder.setupNameTable({"familyName": FONT_NAME, "styleName": "Regular"})
    builder.setupPost()
    file = io.BytesIO()
    builder.save(file)
    return file.getvalue()
