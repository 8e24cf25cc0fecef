import re
from pathlib import Path

import msgspec
import pytest
import yaml
from msgspec import inspect

from degradations import InputError
from degradations.common.settings import apply_overrides
from train.config import StageConfig, TrainConfig
from train.presets import PRESETS

SETTINGS_PAGE = Path(__file__).parents[2] / "docs" / "training-settings.md"


def find_structs(field_type):
    """Return the struct types that a field can hold, directly or as list items."""
    if isinstance(field_type, inspect.UnionType):
        return [struct for member in field_type.types for struct in find_structs(member)]
    if isinstance(field_type, inspect.VarTupleType):
        return find_structs(field_type.item_type)
    return [field_type] if isinstance(field_type, inspect.StructType) else []


def iterate_defaults(struct, prefix=""):
    """Yield each key's dotted path and its default, as the manual's tables show them."""
    if struct.tag_field:
        yield prefix + struct.tag_field, "from the preset"
    for field in struct.fields:
        default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
        if field.required:
            yield prefix + field.name, "required"
        elif isinstance(default, msgspec.Struct):
            yield prefix + field.name, "section"
        else:
            yield prefix + field.name, msgspec.json.decode(msgspec.json.encode(default))
        for child in find_structs(field.type):
            name = "STAGE" if issubclass(child.cls, StageConfig) else field.name
            yield from iterate_defaults(child, f"{prefix}{name}.")


def test_manual_lists_every_training_key_with_its_default():
    reference = SETTINGS_PAGE.read_text("utf-8")
    rows = re.findall(r"^\| `([\w.]+)` \| `?(.+?)`? \|", reference, re.MULTILINE)
    documented = [(key, yaml.safe_load(default)) for key, default in rows]
    expected = list(iterate_defaults(inspect.type_info(TrainConfig)))
    assert [entry for entry in expected if entry not in documented] == []
    assert [entry for entry in documented if entry not in expected] == []


@pytest.mark.parametrize(
    ("preset", "overrides", "message"),
    [
        ("tiny", {"crops": None}, "`crops` must be set for architecture marconet"),
        ("tsrn", {"crops": {}}, "`crops` must be null for architecture tsrn"),
        ("tbsrn", {"crops": {"length": 8}}, "crops.length = 4 and crops.slots <= 25, got 8 and 16"),
        ("tiny", {"degradations": [{"recipe": "scan", "text": "wide"}]}, "every recipe has `text: wide`"),
        ("srcnn", {"pixel_losses": None}, "`pixel_losses` must be set for architecture srcnn"),
        ("tiny", {"pretraining": {}}, "must be null for marconet"),
        ("srcnn", {"losses": {}}, "must be null for srcnn"),
        ("paper", {"prior": {"share": 0.99}}, "recogniser.share + prior.share must be < 1, got 1.04"),
        ("paper", {"model": {"window": 9}}, "model.window must be <= crops.length (8), got 9"),
        ("tiny", {"model": {"encoder": {"heads": 5}}}, "multiple of 2 * heads = 10, got 64"),
    ],
)
def test_train_config_rejects_conflicting_keys(preset, overrides, message):
    with pytest.raises(InputError, match=re.escape(message)):
        apply_overrides(PRESETS[preset], overrides, "test")
