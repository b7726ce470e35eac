"""A curve with a rejected point is not published: whoever interpolated across the hole would get a wrong rate."""

from itertools import combinations

import polars as pl


def spoiled(good: pl.DataFrame, bad: pl.DataFrame, fields: list[str]) -> pl.DataFrame:
    """Find the curves that a bad row belongs to, and give that row's location as `spoiled_by`.

    The `fields` identify a curve. A bad row whose date or name is unreadable may belong to any curve that matches its
    other fields and lacks its tenor.
    """
    curves = good.group_by(fields).agg(tenors="tenor")
    found = []
    for known in (list(some) for size in range(len(fields) + 1) for some in combinations(fields, size)):
        rows = bad.filter(pl.col(field).is_not_null() == (field in known) for field in fields)
        rows = rows.select(*known, "tenor", spoiled_by="location").unique([*known, "tenor"], keep="first")
        fitting = curves.join(rows, on=known) if known else curves.join(rows, how="cross")
        if known != fields:
            fitting = fitting.filter(pl.col("tenor").is_not_null(), ~pl.col("tenors").list.contains(pl.col("tenor")))
        found.append(fitting.select(*fields, "spoiled_by"))
    return pl.concat(found).group_by(fields).agg(pl.min("spoiled_by"))
