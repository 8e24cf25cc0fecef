"""Selecting the prose fields of records, and stripping their markup."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import PurePath

from degradations.common.errors import InputError

type Record = list[tuple[str, str]]
"""Pairs of a case-folded field name and a value."""

_PROSE_FIELD_NAME = re.compile(
    r"(?:\w+_)?(?:text|title|content|desc|description|answer|body|sentence|paragraph|headline)"
    r"|标题|標題|内容|內容|正文|文本|句子"
)
_MAX_INSPECTED_RECORDS = 1000
_MAX_INSPECTED_CHARACTERS = 4_000_000
_MAX_LISTED_FIELDS = 30
_MAX_LISTED_NAME_LENGTH = 40
# Two words, or four characters of a script without spaces.
_PHRASE = re.compile(r"[^\W\d_][,.]? [^\W\d_]|[\u0e00-\u0eff\u3040-\u9fff]{4}")
_NUMBER = re.compile(r"[-+]?\d[\d.,:/-]*")
_MARKUP = re.compile(
    r"<(script|style)\b[^<>]*>[^<]*</\1>"
    r"|</?[A-Za-z][A-Za-z0-9]*(?:\s+[\w:-]+=[^<>]*|\s*/?)>"
    r"|(?:https?://|www\.)[!-;=?-~]+",
    re.IGNORECASE,
)
_HTML_ENTITY = re.compile(r"&#?\w{1,30};")


def strip_markup(text: str) -> str:
    """Decode HTML entities, and replace tags and URLs with newlines so that no words are joined."""
    if "&" in text:  # `html.unescape` alone would also decode the "&reg" of "R&region"
        text = _HTML_ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return _MARKUP.sub("\n", text) if "<" in text or "://" in text or "www." in text else text


@lru_cache(1024)
def is_prose_field_name(name: str) -> bool:
    """Return whether the case-folded `name` is a conventional name for a prose field."""
    return bool(_PROSE_FIELD_NAME.fullmatch(name))


def contains_phrase(value: str) -> bool:
    """Return whether `value` has several words, unlike an identifier."""
    return bool(_PHRASE.search(value))


def is_numeric(value: str) -> bool:
    """Return whether `value` is a number, a date or a time."""
    return bool(_NUMBER.fullmatch(value))


def extract_prose(
    records: Iterator[Record], path: PurePath, requested_fields: Sequence[str], notes: list[str]
) -> Iterator[str]:
    """Yield the non-empty values of the selected fields, without markup.

    Args:
        records: The records of one file.
        path: Path of that file, for messages.
        requested_fields: Case-folded field names. If empty, the prose fields are detected.
        notes: A message that lists the used and ignored fields is appended to this list.

    Raises:
        InputError: If no selected field has text in the first records.
    """
    inspected_records, values_by_field = _inspect_records(records)
    if not values_by_field:
        return
    selected_fields = set(requested_fields) or _detect_prose_fields(values_by_field)
    used_fields = [
        field for field, values in values_by_field.items() if field in selected_fields and any(values)
    ]
    if not used_fields:
        expected = f"a field named {', '.join(requested_fields)}" if requested_fields else "a prose field"
        raise InputError(
            f"{path} has no text in {expected}. Its fields: {_format_fields(list(values_by_field))}. "
            "Select one with --field, by column number if there is no header."
        )
    notes.append(f"using {_format_fields(used_fields)}")
    if ignored_fields := [field for field in values_by_field if field not in used_fields]:
        notes.append(f"ignoring {_format_fields(ignored_fields)} (see --field)")
    for record in chain(inspected_records, records):
        for field, value in record:
            if value and (field in selected_fields or (not requested_fields and is_prose_field_name(field))):
                yield strip_markup(value)


def _inspect_records(records: Iterator[Record]) -> tuple[list[Record], dict[str, list[str]]]:
    """Consume the first records, and return them together with their values by field."""
    inspected_records = []
    values_by_field = defaultdict(list)
    character_count = 0
    for record in islice(records, _MAX_INSPECTED_RECORDS):
        inspected_records.append(record)
        for field, value in record:
            values_by_field[field].append(value)
            character_count += len(value) + 1
        if character_count > _MAX_INSPECTED_CHARACTERS:
            break
    return inspected_records, values_by_field


def _detect_prose_fields(values_by_field: dict[str, list[str]]) -> set[str]:
    """Return the conventionally named fields, plus another if it alone has more prose than they have."""
    named_fields = set(filter(is_prose_field_name, values_by_field))
    lengths = {field: sum(map(len, values)) for field, values in values_by_field.items()}
    named_length = sum(lengths[field] for field in named_fields)
    other_fields = {
        field
        for field, values in values_by_field.items()
        if lengths[field] > named_length and 2 * sum(map(contains_phrase, values)) > sum(map(bool, values))
    }
    return named_fields | other_fields if len(other_fields) == 1 else named_fields


def _format_fields(fields: list[str]) -> str:
    names = [field[:_MAX_LISTED_NAME_LENGTH] for field in fields[:_MAX_LISTED_FIELDS]]
    if len(fields) > len(names):
        names.append("...")
    return ", ".join(names)
