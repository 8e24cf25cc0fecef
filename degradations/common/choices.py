"""Finding the valid keys or values at the location of a msgspec validation error."""

import re
from typing import Any

from msgspec import inspect


def find_valid_choices(message: str, data: Any, data_type: Any) -> list[str]:
    """Return what is allowed in place of an unknown key or value.

    Args:
        message: Text of the `msgspec.ValidationError`, which ends with the path of the invalid item.
        data: The builtins that failed to convert.
        data_type: The type to which they were converted.

    Returns:
        Field names, tags or literal values. Empty for other errors, and for paths through a dict.
    """
    if not re.match("Object contains unknown field|Invalid (enum )?value", message):
        return []
    types = _expand_union(inspect.type_info(data_type))
    for key, index in re.findall(r"\.(\w+)|\[(\d+|\.\.\.)\]", message.partition(" - at `$")[2]):
        if index == "...":
            return []
        if tags := [str(t.tag) for t in types if isinstance(t, inspect.StructType) and t.tag_field == key]:
            return sorted(tags)
        if key:
            child_types = [field.type for field in _get_fields(types, data) if field.encode_name == key]
        else:
            child_types = [t.item_type for t in types if isinstance(t, inspect.CollectionType)]
        types = [member for child_type in child_types for member in _expand_union(child_type)]
        data = data[key or int(index)]
    literals = [str(value) for t in types if isinstance(t, inspect.LiteralType) for value in t.values]
    return literals or [field.encode_name for field in _get_fields(types, data)]


def _expand_union(type_info: inspect.Type) -> list[inspect.Type]:
    if isinstance(type_info, inspect.Metadata):
        return _expand_union(type_info.type)
    return list(type_info.types) if isinstance(type_info, inspect.UnionType) else [type_info]


def _get_fields(types: list[inspect.Type], data: Any) -> tuple[inspect.Field, ...]:
    """Return the fields of the struct among `types` whose tag matches `data`."""
    if not isinstance(data, dict):
        return ()
    for struct in types:
        if isinstance(struct, inspect.StructType) and data.get(struct.tag_field, struct.tag) == struct.tag:
            return struct.fields
    return ()
