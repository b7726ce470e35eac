def test_an_empty_warehouse_has_a_report_too(brp):
    brp("report").succeeded()
    assert "No rates have been loaded yet" in (brp.folder / "report.html").read_text()
    brp("report", "--out", "absent/report.html").failed("FILE_UNREADABLE")
