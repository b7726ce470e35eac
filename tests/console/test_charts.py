from datetime import date, timedelta
from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from brp.answers.hold_review import excerpt
from cli.console.charts import Line, chart
from tests.fixtures.files import workbook

VALUES = st.decimals(-(10**6), 10**9, places=8)


@given(st.dictionaries(st.integers(0, 40_000), VALUES, min_size=1, max_size=8))
def test_every_point_and_label_lies_within_the_plot_and_no_label_repeats(points):
    line = Line("x", [(date(1950, 1, 1) + timedelta(days), value) for days, value in sorted(points.items())])
    drawn = chart("", "", [line])
    places = [*(each for dot in drawn.lines[0]["dots"] for each in dot), *(t.at for t in drawn.x_ticks + drawn.y_ticks)]
    assert (min(places) >= 0, max(places) <= 100, 1 <= len(drawn.x_ticks) <= 5) == (True, True, True)
    assert 2 <= len({tick.label for tick in drawn.y_ticks}) == len(drawn.y_ticks) <= 7


def test_a_rate_is_found_in_a_workbook_a_file_with_decimal_commas_and_a_reply():
    def marked(data, location):
        return [(line.before, line.value) for line in excerpt(data, location, Decimal("5.5")) if line.is_the_rate_s]

    assert marked(b"pair;mid\r\nNZDUSD;5,50\r\n", "line 2") == [("NZDUSD;", "5,50")]
    assert marked(b'{"a": 15.5, "NZD": 5.5}', "record 2") == [('{"a": 15.5, "NZD": ', "5.5")]
    assert marked(workbook(Rates=[["pair", "mid"], ["NZDUSD", 5.5]]), "sheet Rates, row 2") == [("NZDUSD | ", "5.5")]


def test_no_line_is_drawn_across_a_gap_in_a_daily_history():
    days = [date(2025, 7, 23), date(2025, 7, 24), date(2025, 7, 25), date(2025, 7, 28), date(2026, 11, 20)]
    (line,) = chart("", "", [Line("x", [(day, Decimal(3)) for day in days])]).lines
    assert [len(path.split()) for path in line["paths"]] == [4, 1]
