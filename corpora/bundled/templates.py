"""Dates, amounts, codes, license plates, invoices and receipts, generated from `data/templates.toml`."""

import re
import tomllib
from collections.abc import Mapping, Set
from importlib.resources import files
from itertools import groupby
from random import Random

from corpora.bundled.words import Vocabulary
from corpora.widths import count_columns

# {01-12}, {rule}, {rule*3} or {rule*3-8}
_PLACEHOLDER = re.compile(r"\{(?:(\d+)-(\d+)|(\w+)(?:\*(\d+)(?:-(\d+))?)?)\}")
_TRIAL_COUNT = 100


class Grammar:
    """Rules whose placeholders expand at random to other rules, words of `vocabularies`, or numbers."""

    def __init__(self, vocabularies: Mapping[str, Vocabulary]) -> None:
        self._rules = tomllib.loads((files("corpora") / "data" / "templates.toml").read_text("utf-8"))
        self._vocabularies = vocabularies

    def expand_rule(self, name: str, rng: Random) -> str:
        """Return a random expansion of the rule `name`, in upper or title case if `name` is."""
        rule = name.lower()
        if rule in self._vocabularies:
            text = self._vocabularies[rule].sample_word(rng)
        else:
            text = rng.choice(self._rules[rule])
            if len(text) > 1:
                text = _PLACEHOLDER.sub(lambda placeholder: self._expand_placeholder(placeholder, rng), text)
        if name.isupper():
            return text.upper()
        return text.title() if name.istitle() else text

    def _expand_placeholder(self, placeholder: re.Match[str], rng: Random) -> str:
        min_value, max_value, name, min_count, max_count = placeholder.groups()
        if not name:
            return str(rng.randint(int(min_value), int(max_value))).zfill(len(min_value))
        count = rng.randint(int(min_count), int(max_count or min_count)) if min_count else 1
        return "".join(self.expand_rule(name, rng) for _ in range(count))


class TemplateSource:
    """Expansions of one `rule` of `grammar`, each reduced to its longest run of `allowed` characters."""

    def __init__(self, grammar: Grammar, rule: str, allowed: Set[str]) -> None:
        self._grammar = grammar
        self._rule = rule
        self._allowed = allowed
        rng = Random(0)
        trials = [grammar.expand_rule(rule, rng) for _ in range(_TRIAL_COUNT)]
        self._fallback_items = [run for run in map(self._find_longest_run, trials) if run]
        self.weight_scale = sum(map(len, self._fallback_items)) / sum(map(len, trials))

    def sample(self, rng: Random, target_columns: int) -> str:
        """Return as many space-separated expansions as fit in `target_columns`, but at least one."""
        line = self._sample_item(rng)
        while " " in self._allowed:
            extended_line = f"{line} {self._sample_item(rng)}"
            if count_columns(extended_line) > target_columns:
                break
            line = extended_line
        return line

    def _sample_item(self, rng: Random) -> str:
        item = self._find_longest_run(self._grammar.expand_rule(self._rule, rng))
        return item or rng.choice(self._fallback_items)

    def _find_longest_run(self, text: str) -> str:
        groups = groupby(text, self._allowed.__contains__)
        return max(("".join(run).strip() for is_allowed, run in groups if is_allowed), key=len, default="")
