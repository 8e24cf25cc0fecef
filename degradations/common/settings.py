"""Reading YAML settings into typed structs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import yaml

from degradations.common.choices import find_valid_choices
from degradations.common.errors import InputError
from degradations.common.text import read_text

MAX_YAML_BYTES = 256 * 1024
MAX_YAML_VALUES = 50_000
MAX_YAML_DEPTH = 40


def read_yaml(path: Path, encoding: str | None = None) -> Any:
    """Return the content of a YAML file as builtins. An empty file gives an empty dict.

    Args:
        path: The file, of at most `MAX_YAML_BYTES`.
        encoding: A codec name, or None to detect it.

    Raises:
        InputError: If the file is invalid, repeats a key, or exceeds `MAX_YAML_VALUES` or `MAX_YAML_DEPTH`.
    """
    content = read_text(path, encoding, MAX_YAML_BYTES, "a settings file")
    try:
        loader = _StrictLoader(content)
        root = loader.get_single_node()
        _check_size(root, path)
        data = root and loader.construct_document(root)
    except InputError:
        raise
    except (yaml.YAMLError, ValueError) as error:  # ValueError: an invalid date
        cause = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise InputError(f"{path} is not valid YAML: {cause}") from error
    except RecursionError as error:
        raise InputError(f"{path} nests deeper than the limit of {MAX_YAML_DEPTH} levels.") from error
    return {} if data is None else data


def apply_overrides[Settings: msgspec.Struct](base: Settings, overrides: Any, source: object) -> Settings:
    """Return a validated copy of `base` with the nested mapping `overrides` merged into it.

    Raises:
        InputError: As `convert` does, naming `source`.
    """
    return convert(_merge_mappings(msgspec.to_builtins(base), overrides), type(base), source)


def convert[Value](data: Any, data_type: type[Value], source: object) -> Value:
    """Return the builtins in `data` as a validated instance of `data_type`.

    Raises:
        InputError: Naming `source`, the invalid key or value, and the valid choices.
    """
    try:
        # Not strict, because YAML 1.1 reads 1e-3 as a string.
        return msgspec.convert(data, data_type, strict=False)
    except msgspec.ValidationError as error:
        message = str(error).replace("`$.", "`").replace("`$[", "`[")
        if choices := find_valid_choices(str(error), data, data_type):
            message += f". Choose from {', '.join(choices)}."
        raise InputError(f"{source}: {message}") from error


class _StrictLoader(yaml.SafeLoader):
    """Rejects duplicate keys, of which PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen_keys = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen_keys:
                    raise yaml.YAMLError(f"`{key.value}` is set twice, at line {key.start_mark.line + 1}")
                seen_keys.add(key.value)
        return super().construct_mapping(node, deep)

    def fetch_flow_collection_start(self, token_class: type) -> None:
        if self.flow_level > MAX_YAML_DEPTH:  # scanning takes time quadratic in the depth
            raise RecursionError
        super().fetch_flow_collection_start(token_class)


def _check_size(root: yaml.Node | None, path: Path) -> None:
    """Count the nodes with aliases expanded, since a few lines of aliases can expand to billions."""
    pending = [(root, 0)]
    visited_count = 0
    while pending:
        node, depth = pending.pop()
        visited_count += 1
        if visited_count > MAX_YAML_VALUES or depth > MAX_YAML_DEPTH:
            raise InputError(
                f"{path} is over the limit of {MAX_YAML_VALUES:,} values or {MAX_YAML_DEPTH} levels."
            )
        if isinstance(node, yaml.MappingNode):
            pending += [(child, depth + 1) for pair in node.value for child in pair]
        elif isinstance(node, yaml.SequenceNode):
            pending += [(child, depth + 1) for child in node.value]


def _merge_mappings(base: Any, overrides: Any) -> Any:
    if isinstance(base, Mapping) and isinstance(overrides, Mapping):
        return {**base, **{key: _merge_mappings(base.get(key), value) for key, value in overrides.items()}}
    return overrides
