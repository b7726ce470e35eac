"""Collects a mapping's keys with the reason for each, and writes them as TOML."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from textwrap import wrap

from brp.core.text import printable
from brp.sources.mapping import UNDECIDED

_WIDTH = 110


@dataclass
class Draft:
    keys: dict[str, object] = field(default_factory=dict)
    comments: dict[str, list[str]] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    """The mapping does not load until a person has settled each of these."""

    def set(self, key: str, value: object, why: str = "") -> None:
        """Set a key. A table, such as `columns`, is added to."""
        old = self.keys.get(key)
        self.keys[key] = old | value if isinstance(old, dict) and isinstance(value, dict) else value
        self.comments.setdefault(key, []).extend(filter(None, [why]))

    def doubt(self, key: str, why: str, choices: Iterable[str], field_name: str | None = None) -> None:
        """Leave a key, or one field of it, for a person to choose."""
        undecided = f"{UNDECIDED} {' or '.join(choices)}"
        self.doubts.append(why)
        self.set(key, {field_name: undecided} if field_name else undecided, f"In doubt: {why}")

    def as_toml(self, name: str, closing: Iterable[str]) -> str:
        lines, long_tables = [f"[{_key(name)}]"], list[str]()
        for key, value in self.keys.items():
            comments = [line for comment in self.comments[key] for line in _comment(comment)]
            if isinstance(value, dict) and len(f"{key} = {_value(value)}") > _WIDTH:
                entries = (f"{_key(each)} = {_value(x)}" for each, x in value.items())
                long_tables += ["", *comments, f"[{_key(name)}.{key}]", *entries]
            else:
                lines += [*([""] if comments else []), *comments, f"{key} = {_value(value)}"]
        return "\n".join([*lines, "", *(line for each in closing for line in _comment(each)), *long_tables]) + "\n"


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in wrap(printable(text), _WIDTH, break_on_hyphens=False)]


def _key(key: str) -> str:
    return key if re.fullmatch("[A-Za-z0-9_-]+", key) else _value(key)


def _value(value: object) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_key(key)} = {_value(each)}' for key, each in value.items())} }}"
    if isinstance(value, str) and "\\" in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
