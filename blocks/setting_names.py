"""Finds the `BRP_` names that nothing reads. Each is a slip that would silently leave a default in force."""

import re
import tomllib
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from pathlib import Path

from domain.errors import Code, PlatformError

PREFIX = "BRP_"
_BESIDE_THE_SETTINGS = ("BRP_HOME", "BRP_DEBUG", "BRP_REAL_FILES")
_FOR_TESTS = "BRP_TEST_"
_USUAL_SOURCES = ("ecb", "rba", "nzfma")
"""Their addresses are accepted without the list of all sources, which is slow to import."""


def address_setting(source: str) -> str:
    return f"{PREFIX}{re.sub('[^A-Z0-9]', '_', source.upper())}_URL"


def refuse_unknown(given: Iterable[str], settings: Collection[str], mapped: Collection[str] | None) -> None:
    """Raise SETTING_INVALID for each given name that is no setting and no source's address, with the nearest that is.

    `mapped` is the mapped providers. It is None if they cannot be known, and then any address passes.
    """
    known = {*settings, *_BESIDE_THE_SETTINGS, *map(address_setting, [*_USUAL_SOURCES, *(mapped or ())])}
    unknown = {name for name in given if name.upper().startswith(PREFIX) and not name.startswith(_FOR_TESTS)} - known
    if mapped is None:
        unknown = {name for name in unknown if not name.endswith("_URL")}
    if unknown:
        from domain.sources.registry import PUBLISHERS

        known |= set(map(address_setting, PUBLISHERS))
    if slips := sorted(unknown - known):
        cause = "; ".join(f"{name} is not a setting, but {_nearest(name, known)} is" for name in slips)
        raise PlatformError(Code.SETTING_INVALID, cause, "Correct or remove it, in the environment, .env or SSM.")


def mapped_providers(path: Path | None) -> list[str] | None:
    """List the tables of the mappings file, or give None if it is faulty. Whatever loads from it names that fault."""
    try:
        return list(tomllib.loads(path.expanduser().read_text(encoding="utf-8-sig"))) if path else []
    except (OSError, ValueError):
        return None


def _nearest(name: str, known: Collection[str]) -> str:
    stems = [each.removeprefix(PREFIX) for each in known]
    return PREFIX + get_close_matches(name.upper().removeprefix(PREFIX), stems, n=1, cutoff=0)[0]
