def test_an_empty_warehouse_has_a_report_too(brp):
    brp("report").succeeded()
    assert "No rates have been loaded yet" in (brp.folder / "report.html").read_text()
    brp("report", "--out", "absent/report.html").failed("FILE_UNREADABLE")


def test_a_day_of_quotes_is_charted_by_its_last_one_as_corrected(brp, each_warehouse):
    brp.table("NZD,USD,0.551,2026-11-23T09:00Z", "NZD,USD,0.552,2026-11-23T10:00Z").succeeded()
    brp.table("NZD,USD,0.553,2026-11-23T10:00Z").succeeded()
    brp.table("NZD,USD,0.554,2026-11-23T09:00Z").succeeded()
    brp("report").succeeded()
    assert "0.55300000 on 2026-11-23, from desk" in (brp.folder / "report.html").read_text()
