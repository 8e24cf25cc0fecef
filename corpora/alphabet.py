"""Alphabets: the characters that labels may contain, besides spaces."""

import re
from functools import cache
from pathlib import Path

from corpora.cleaning import normalize_text
from corpora.errors import CorpusError
from degradations.common.errors import InputError
from degradations.common.text import read_text

MAX_ALPHABET_FILE_BYTES = 4 << 20

_CHINESE_PUNCTUATION = "，。、；：？！“”‘’（）《》〈〉【】「」『』〔〕—…·～％￥¥×℃〇"


@cache
def get_default_alphabet() -> str:
    """Return printable ASCII, Chinese punctuation and the 6,763 Chinese characters of GB2312."""
    encoded = bytes(byte for row in range(0xB0, 0xF8) for cell in range(0xA1, 0xFF) for byte in (row, cell))
    # The five unassigned cells decode to private-use characters.
    chinese = re.sub("[^一-鿿]", "", encoded.decode("gb18030"))
    return "".join(map(chr, range(0x21, 0x7F))) + _CHINESE_PUNCTUATION + chinese


def read_alphabet(path: Path, encoding: str | None = None) -> str:
    """Return the distinct characters of a file in code point order, without whitespace.

    Args:
        path: Text file of at most `MAX_ALPHABET_FILE_BYTES`, with one character per line or many.
        encoding: Codec name, or None to detect it.

    Raises:
        CorpusError: If the file is empty, too large or cannot be decoded.
    """
    try:
        text = read_text(path, encoding, MAX_ALPHABET_FILE_BYTES, "an alphabet")
    except InputError as error:
        raise CorpusError(str(error)) from error
    characters = set("".join(normalize_text(text).split()))
    if not characters:
        raise CorpusError(f"The alphabet {path} is empty. List the characters that labels may contain.")
    return "".join(sorted(characters))
