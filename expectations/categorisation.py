"""What must hold of categorised transactions. A failure gives counts, never a value."""

import polars as pl

from brp.categorisation.categories import known_categories
from expectations import checks
from expectations.gate import Suite

CATEGORISED = Suite(
    lambda context: {
        "posting": pl.when(pl.col("posting_id").is_not_null()).then(checks.identity("posting_id")),
        "has_customer": pl.col("customer_id").is_not_null().cast(pl.Int64),
        "category": pl.concat_str("category_l1", "category_l2", separator="/", ignore_nulls=True),
        "confidence": checks.scaled(pl.col("categorisation_confidence")),
    },
    lambda context: [
        *checks.filled("posting", "confidence"),
        checks.unique("posting", ["posting_id"]),
        checks.true("has_customer", "customer_id is filled"),
        checks.one_of("category", known_categories(), "a known one"),
        checks.between("confidence", 0, checks.UNIT, "confidence is from 0 to 1"),
    ],
)
