import shutil
from importlib.resources import files

import pytest

from brp.warehouse import schema, views

RELEASED = {
    1: "007685f777a31a79",
    2: "7d436a15f5207347",
    3: "8b5bdeee25cd06dc",
    4: "7fdd4cc8fadc1582",
}


@pytest.fixture
def installed(brp, monkeypatch):
    """A copy of the SQL files, read afresh whenever this is called. It gives their folder."""
    folder = shutil.copytree(files("brp"), brp.folder / "installed", ignore=shutil.ignore_patterns("*.py*", "*.npz"))
    monkeypatch.setattr(schema, "files", lambda package: folder)

    def reread():
        for cached in (schema.read_folder, schema.migrations, views.views):
            cached.cache_clear()
        return folder / "warehouse/sql"

    yield reread
    reread()


def test_no_released_migration_has_changed():
    assert {version: schema.checksum(schema.migrations()[version - 1])[:16] for version in RELEASED} == RELEASED


@pytest.mark.parametrize("name", ["{}.orig", "{}~", ".{}.swp", "copy of {}", "._{}"])
def test_a_stray_file_is_not_a_migration_or_a_view(brp, installed, name):
    expected = len(schema.migrations())
    for file in ("migrations/004_categorisation.sql", "views/60_market.v_holds.sql"):
        path = installed() / file
        path.with_name(name.format(path.name)).write_text("not SQL")
    brp.table("NZD,USD,0.55,2026-11-23").succeeded()
    assert brp.sql("SELECT MAX(version) FROM market_raw.schema_migrations") == [(expected,)]


@pytest.mark.parametrize("mishap", ["edited", "copied", "removed"])
def test_a_migration_that_is_not_the_released_one_is_refused_and_harms_nothing(brp, installed, mishap):
    brp.table("NZD,USD,0.55,2026-11-23").succeeded()
    path = installed() / "migrations/002_curves_benchmarks_property.sql"
    text, copy = path.read_text(), path.with_stem("002_old")
    if mishap == "removed":
        path.unlink()
    else:
        (copy if mishap == "copied" else path).write_text(text.replace("tenor VARCHAR", "tenor BIGINT"))
    brp("show", "fx").failed("MIGRATION_CHANGED")
    copy.unlink(missing_ok=True)
    path.write_text(text.replace("\n", "\r\n"), newline="")
    installed()
    assert brp.rate("NZD/USD") == "0.55000000"
