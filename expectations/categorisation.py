"""What must hold of categorised transactions. A failure gives counts, never a value."""

import polars as pl

from brp.categorisation.categories import known_categories
from expectations import gate
from expectations.gate import Suite

CATEGORISED = Suite(
    lambda context: {
        "posting": pl.when(pl.col("posting_id").is_not_null()).then(gate.identity("posting_id")),
        "has_customer": pl.col("customer_id").is_not_null().cast(pl.Int64),
        "category": pl.concat_str("category_l1", "category_l2", separator="/", ignore_nulls=True),
        "confidence": gate.scaled(pl.col("categorisation_confidence")),
    },
    lambda context: [
        *gate.filled("posting", "confidence"),
        gate.unique("posting", ["posting_id"]),
        gate.true("has_customer", "customer_id is filled"),
        gate.one_of("category", known_categories(), "a known one"),
        gate.between("confidence", 0, gate.UNIT, "confidence is from 0 to 1"),
    ],
)
