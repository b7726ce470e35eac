"""Finds the `BRP_` names that nothing reads. Each is a slip that would silently leave a default in force."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches

from brp.core.errors import Code, PlatformError

PREFIX = "BRP_"
_BESIDE_THE_SETTINGS = ("BRP_HOME", "BRP_DEBUG", "BRP_REAL_FILES")
_FOR_TESTS = "BRP_TEST_"
DOWNLOADED_SOURCES = ("bis", "ecb", "nzfma", "ore", "rba", "rba-f1", "rba-f2", "rbnz", "rbnz-b2")
"""A setting may give each of these built-in sources an address. The registry, which has them all, is slow to import."""


def address_setting(source: str) -> str:
    return f"{PREFIX}{re.sub('[^A-Z0-9]', '_', source.upper())}_URL"


def database_of(name: str) -> str | None:
    """Name the database in a connection string's setting: `payments` for BRP_PAYMENTS_DSN."""
    found = re.fullmatch(rf"{PREFIX}(?!TEST_)([A-Z0-9_]+)_DSN", name)
    return found[1].lower() if found else None


def refuse_unknown(given: Iterable[str], settings: Collection[str], mapped: Collection[str] | None) -> None:
    """Raise SETTING_INVALID for each name that is like a setting or a source's address but is not one.

    `mapped` names the providers that have a mapping. It is None if they cannot be known, and then any address passes.
    """
    known = {*settings, *_BESIDE_THE_SETTINGS, *map(address_setting, [*DOWNLOADED_SOURCES, *(mapped or ())])}
    unknown = {name for name in given if name.upper().startswith(PREFIX) and not name.startswith(_FOR_TESTS)} - known
    if mapped is None:
        unknown = {name for name in unknown if not name.endswith("_URL")}
    if slips := {name: meant for name in sorted(unknown) if (meant := _nearest(name, known))}:
        cause = "; ".join(f"{name} is not a setting, but {meant} is" for name, meant in slips.items())
        raise PlatformError(Code.SETTING_INVALID, cause, "Correct or remove it, in the environment, .env or SSM.")


def _nearest(name: str, known: Collection[str]) -> str | None:
    """Find the setting that a misspelt name was meant to be. A name unlike any is taken as another program's."""
    stem, stems = name.upper().removeprefix(PREFIX), [each.removeprefix(PREFIX) for each in known]
    with_a_common_word = [each for each in stems if set(each.split("_")) & set(stem.split("_"))]
    near = get_close_matches(stem, stems, n=1, cutoff=0.6) or get_close_matches(stem, with_a_common_word, n=1, cutoff=0)
    return PREFIX + near[0] if near else None
