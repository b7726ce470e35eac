"""Describes the other party of each row: its cleaned name, its chain, and what its words and its MCC suggest."""

from urllib.parse import quote

import polars as pl

from brp.categorisation.categories import AUTOMATIC, by_mcc, starter
from brp.categorisation.descriptors import merchant_key, names_someone, without_noise
from brp.categorisation.kinds import with_route
from brp.categorisation.levels import first_level_of
from brp.categorisation.matching import EXACT, Match, Matcher
from brp.categorisation.words import has_plain_trade, is_company, names_a_person, trade_in
from brp.domain.rows import Row

_NAMED = {
    **dict.fromkeys(("description", "route", "words", "merchant", "payee", "word_category"), pl.String),
    **dict.fromkeys(("is_person", "is_company", "has_plain_trade", "is_whole", "is_category_own"), pl.Boolean),
}
_SHOWN = ("chain", "chain_mcc", "merchant_name", "logo_url", "merchant_location_map_url")
_MATCHED = {**dict.fromkeys((*_SHOWN, "chain_category"), pl.String), "chain_confidence": pl.Float64}


def with_merchants(rows: pl.DataFrame, matcher: Matcher, cdn_url: str | None) -> pl.DataFrame:
    """Add each row's route, the cleaned name of its other party, and its chain with that chain's logo and map."""
    codes = [(code, *found) for code, found in by_mcc().items()]
    mccs = pl.DataFrame(codes, schema=["mcc", "mcc_category", "mcc_confidence"], orient="row")
    rows = with_route(rows.join(mccs, on="mcc", how="left", maintain_order="left"))
    distinct = rows.select("description", "route").unique()
    names = list(map(without_noise, distinct["description"]))
    matches = matcher.match(names, distinct["route"].to_list())
    described = [
        {"description": description, "route": route, **_named(words, description), **_matched(match, cdn_url)}
        for (description, route), words, match in zip(distinct.rows(), names, matches, strict=True)
    ]
    merchants = pl.DataFrame(described, schema={**_NAMED, **_MATCHED})
    rows = rows.join(merchants, on=["description", "route"], nulls_equal=True, maintain_order="left")
    return _checked_against_mcc(rows)


def without_chain(rows: pl.DataFrame, is_wrong: pl.Expr) -> pl.DataFrame:
    """Forget the chain of the rows for which a condition holds."""
    return rows.with_columns(pl.when(~is_wrong.fill_null(False)).then(pl.col(name)) for name in _MATCHED)


def _checked_against_mcc(rows: pl.DataFrame) -> pl.DataFrame:
    """Let an MCC of another first level overrule a chain's category, unless the bank's directory states that category.

    The chain itself is then kept only if the descriptor is plainly its name, as at a supermarket's fuel pump.
    """
    disagrees = first_level_of("mcc_category") != first_level_of("chain_category")
    usual = [f"{chain} {code}" for chain, codes in starter("mcc")["also"].items() for code in codes.split()]
    is_usual = pl.concat_str("chain", "mcc", separator=" ").is_in(usual)
    is_vouched_for = (pl.col("is_category_own") | is_usual) & (pl.col("chain_confidence") == EXACT)
    is_overruled = (disagrees & (pl.col("mcc_confidence") >= float(AUTOMATIC)) & ~is_vouched_for).fill_null(False)
    rows = without_chain(rows.with_columns(is_overruled=is_overruled), pl.col("is_overruled") & ~pl.col("is_whole"))
    return rows.with_columns(chain_category=pl.when(~pl.col("is_overruled")).then("chain_category"))


def _named(words: list[str], description: str) -> Row:
    """Describe a name. Its `payee` is the cleaned name if that names someone, or else the whole descriptor."""
    name = merchant_key(words)
    return {
        "words": " ".join(words),
        "merchant": name,
        "payee": (name if names_someone(name) else description.upper()) or None,
        "word_category": trade_in(words),
        "has_plain_trade": has_plain_trade(words),
        "is_person": names_a_person(words),
        "is_company": is_company(words),
    }


def _matched(match: Match | None, cdn_url: str | None) -> Row:
    if not match:
        return {}

    def url(path: str | None) -> str | None:
        return f"{cdn_url.rstrip('/')}/{quote(path.lstrip('/'))}" if path and cdn_url else None

    chain, location = match.chain, match.location
    return {
        "chain": chain.name,
        "chain_category": chain.category,
        "chain_confidence": match.confidence,
        "chain_mcc": chain.mcc,
        "is_whole": match.is_whole,
        "is_category_own": chain.is_category_own,
        "merchant_name": f"{chain.name} \N{EN DASH} {location}" if location else chain.name,
        "logo_url": url(chain.logo_path),
        "merchant_location_map_url": url(chain.locations[location] if location else None),
    }
