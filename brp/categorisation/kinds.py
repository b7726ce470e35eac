"""Decides what kind of posting a row is, from its direction, its channel and its wording."""

from typing import Any

import polars as pl

from brp.categorisation.categories import starter

SPENDING_KINDS = ("purchase", "refund")
"""Only these kinds take their category from a merchant."""
_WORDED, _INFERRED, _DOUBTFUL = 0.95, 0.9, 0.7
_LARGE_REFUND = 500
"""A credit of this much from a shop, with nothing to say that it is a refund, may as well be wages."""
_IS_STATED = pl.col("direction").is_not_null()
_IS_IN = pl.when(_IS_STATED).then(pl.col("direction") == "credit").otherwise(pl.col("amount") < 0).fill_null(False)


def with_route(rows: pl.DataFrame) -> pl.DataFrame:
    """Add each row's `route`: card, bill, transfer or payment, or null if nothing shows it. Only cards have an MCC."""
    wording = _wording("channel", "description")
    routes = (
        pl.when(_matches(wording, pattern)).then(pl.lit(route)) for route, pattern in starter("kinds")["routes"].items()
    )
    is_merchant = ~pl.col("mcc_category").str.contains("^(TRANSFERS|CASH)/")
    return rows.with_columns(route=pl.coalesce(pl.when(is_merchant).then(pl.lit("card")), *routes))


def with_kind(rows: pl.DataFrame) -> pl.DataFrame:
    """Add each row's `kind` and `is_money_in`, with a `kind_category` and `kind_confidence` if the kind decides them.

    The rows must have their route and their merchant. Wording is tried first, and then what the other party is.
    """
    wording = pl.col("wording")
    worded = (
        pl.when(_applies(rule, wording)).then(_outcome(rule["kind"], rule.get("category"), _WORDED))
        for rule in starter("kinds")["kinds"]
    )
    inferred = (pl.when(condition).then(outcome) for condition, outcome in _inferences())
    rows = rows.with_columns(wording=_wording("channel", "description", "memo"))
    rows = rows.with_columns(outcome=pl.coalesce(*worded, *inferred)).drop("wording").unnest("outcome")
    is_income = pl.col("kind_category").str.starts_with("INCOME/").fill_null(False)
    return rows.with_columns(is_money_in=_IS_IN | is_income | (pl.col("kind") == "refund"))


def _inferences() -> list[tuple[pl.Expr, pl.Expr]]:
    """List what a posting is when no wording says so. The first condition that holds decides."""
    route = pl.col("route").fill_null("unknown")
    has_chain, has_trade = pl.col("chain").is_not_null(), pl.col("word_category").is_not_null()
    is_business = has_chain | pl.col("is_company") | (has_trade & pl.col("merchant").str.contains(" "))
    is_person = pl.col("is_person") & ~has_chain & route.is_in(["transfer", "payment", "bill"])
    is_from_shop = _IS_IN & (route == "unknown") & (has_chain | has_trade)
    is_small = pl.col("amount").abs().fill_null(0) < _LARGE_REFUND
    is_bank_s = pl.col("mcc_category").str.contains("^(TRANSFERS|CASH)/")
    bank_s_kind = pl.when(pl.col("mcc_category").str.starts_with("CASH/")).then(pl.lit("cash"))
    transfer = "transfer", "TRANSFERS/TRANSFER"
    return [
        (is_bank_s, _outcome(bank_s_kind.otherwise(pl.lit("transfer")), pl.col("mcc_category"), _INFERRED)),
        # J SMITH PLUMBING may be a plumber, or a friend who is repaid for one.
        (is_person & (pl.col("merchant").str.count_matches(" ") > 1) & has_trade, _outcome(*transfer, _DOUBTFUL)),
        (is_person | ((route == "transfer") & ~is_business), _outcome(*transfer, _INFERRED)),
        (~_IS_IN, _outcome("purchase")),
        ((route == "card") | ((route == "unknown") & ~_IS_STATED) | (is_from_shop & is_small), _outcome("refund")),
        ((route == "unknown") & pl.col("is_person") & ~has_chain, _outcome(*transfer, _DOUBTFUL)),
        (pl.lit(True), _outcome("receipt", "INCOME/OTHER", _DOUBTFUL)),
    ]


def _applies(rule: dict[str, Any], wording: pl.Expr) -> pl.Expr:
    conditions = [_matches(wording, rule["pattern"])]
    if "unless" in rule:
        conditions.append(~_matches(wording, rule["unless"]))
    if not rule.get("card"):
        conditions.append(pl.col("route").ne_missing("card"))
    if rule.get("money") == "in":
        conditions.append(_IS_IN if rule.get("surely") else _IS_IN | ~_IS_STATED)
    if rule.get("money") == "out":
        conditions.append(~_IS_IN & _IS_STATED if rule.get("surely") else ~_IS_IN)
    return pl.all_horizontal(conditions)


def _outcome(kind: str | pl.Expr, category: str | pl.Expr | None = None, confidence: float = 0) -> pl.Expr:
    def text(value: str | pl.Expr | None) -> pl.Expr:
        return value if isinstance(value, pl.Expr) else pl.lit(value, pl.String)

    return pl.struct(kind=text(kind), kind_category=text(category), kind_confidence=pl.lit(confidence, pl.Float64))


def _wording(*columns: str) -> pl.Expr:
    """Join text columns in capitals, each after a bar, with single spaces."""
    cells = (pl.lit("|") + pl.col(name).fill_null("").str.replace_all(r"[\s_|]+", " ") for name in columns)
    return pl.concat_str(cells).str.to_uppercase()


def _matches(wording: pl.Expr, pattern: str) -> pl.Expr:
    return wording.str.contains(f"(?x){pattern}")
