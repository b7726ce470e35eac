"""A table of history is compared by a digest of each date, so that only the dates which differ are read."""

import pytest

from brp.bootstrap import bootstrap
from brp.delivery.credit import PROPERTY_MIRROR, SWAP_RATES
from brp.delivery.write_back import dates_to_compare

pytestmark = pytest.mark.usefixtures("each_warehouse")


def differing(mirror):
    return dates_to_compare(bootstrap().route(mirror))


def test_only_the_dates_that_differ_are_compared_and_each_is_mended(brp, postgres):
    table, days = SWAP_RATES.table, [f"2026-11-{day}" for day in range(16, 21)]
    brp.swaps(*(f"NZ,{tenor},{day},0.5" for day in days for tenor in ("1Y", "10Y"))).succeeded()
    brp.flow("swap_writeback").succeeded()
    before = postgres(f"SELECT * FROM {table} ORDER BY 1, 2, 3")
    assert differing(SWAP_RATES) == set()

    postgres(f"UPDATE {table} SET rate_pct = 0.50000001 WHERE curve_date = '{days[0]}' AND tenor_months = 12")
    postgres(f"UPDATE {table} SET rate_pct = 'NaN' WHERE curve_date = '{days[1]}'")
    postgres(f"DELETE FROM {table} WHERE curve_date = '{days[2]}'")
    postgres(f"INSERT INTO {table} VALUES ('XX', 1, 'infinity', 1)")
    assert differing(SWAP_RATES) == {*days[:3], "infinity"}
    assert "Wrote 6 rows" in brp.flow("swap_writeback").succeeded().out
    assert postgres(f"SELECT * FROM {table} WHERE jurisdiction = 'NZ' ORDER BY 1, 2, 3") == before


def test_the_engines_agree_on_the_digest_of_names_nulls_and_falls(brp, postgres):
    places = ("Ōtautahi", "auckland", "Bay of Plenty", "Zed")
    quarters = (("2026-Q1", 100), ("2026-Q2", 99.5))
    brp.indices(*(f"NZ,{place},,,{quarter},{value}" for place in places for quarter, value in quarters)).succeeded()
    assert differing(PROPERTY_MIRROR) == {"2026-Q1", "2026-Q2"}
    brp.flow("property_writeback").succeeded()
    assert differing(PROPERTY_MIRROR) == set()
