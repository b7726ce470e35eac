"""The quick way of splitting text gives what the standard library's parser gives."""

from hypothesis import given
from hypothesis import strategies as st

from brp.files import grids


@given(st.text(",,,;a1é \t\r\n\n\x0b\u2028", max_size=40))
def test_text_with_no_quotation_mark_is_split_as_csv_splits_it(rest):
    def cells(rows):
        return [[cell.strip() if isinstance(cell, str) else cell for cell in row] for row in rows.rows()]

    text = f"a,b\n{rest}"
    assert cells(grids._split(text, ",").drop("raw_row")) == cells(grids._parsed(text, ","))
