from typing import Literal

import msgspec
import pytest

from degradations import InputError
from degradations.common.settings import apply_overrides


class Ink(msgspec.Struct, forbid_unknown_fields=True):
    rate: float = 0.1
    style: Literal["flat", "rough"] = "flat"


class Page(msgspec.Struct, forbid_unknown_fields=True):
    ink: Ink = msgspec.field(default_factory=Ink)
    named: dict[str, Ink] = {}


def test_apply_overrides_merges_nested_settings():
    base = Page(Ink(style="rough"))
    assert apply_overrides(base, {"ink": {"rate": "1e-3"}}, "c.yaml") == Page(Ink(0.001, "rough"))


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"inc": 1}, "unknown field `inc`. Choose from ink, named.$"),
        ({"ink": {"rat": 1}}, "at `ink`. Choose from rate, style.$"),
        ({"ink": {"style": "wet"}}, "at `ink.style`. Choose from flat, rough.$"),
        ({"ink": {"rate": "high"}}, "Expected `float`, got `str` - at `ink.rate`$"),
        ({"named": {"a": {"rat": 1}}}, "unknown field `rat` - at `named"),
    ],
)
def test_apply_overrides_errors_name_the_setting_and_the_choices(changes, message):
    with pytest.raises(InputError, match=f"^c.yaml: .*{message}"):
        apply_overrides(Page(), changes, "c.yaml")
