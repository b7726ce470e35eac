"""Says who each row's merchant is, and where, by weighing the chains, the list of places, the name and the MCC."""

from typing import Any
from urllib.parse import quote

import polars as pl

from brp.categorisation.categories import AUTOMATIC, by_mcc, first_level_of, starter
from brp.categorisation.kinds import with_route
from brp.categorisation.localities import Location
from brp.categorisation.matching import EXACT, Match, Matcher
from brp.categorisation.places import FOUND, WHOLE, Places
from brp.categorisation.shops import Shop, merchant_id, read_shop
from brp.categorisation.words import (
    has_plain_trade,
    is_company,
    is_only_a_name,
    merchant_key,
    names_a_person,
    names_someone,
    trade_in,
    trade_of,
    with_phrases,
    without_noise,
    words_of,
)
from brp.core.text import Row

_DEGREES = pl.Decimal(9, 6)
_LOCATION = {"locality": pl.String, "latitude": pl.Float64, "longitude": pl.Float64, "location_precision": pl.String}
_NAMED: dict[str, Any] = {
    **dict.fromkeys(("words", "merchant", "payee", "word_category", "shop_name", "name_and_place"), pl.String),
    **dict.fromkeys(("is_person", "is_only_a_person", "is_company", "has_plain_trade", "may_be_cut"), pl.Boolean),
    "trades": pl.List(pl.String),
    "shop_country": pl.String,
    **_LOCATION,
}
_MATCHED = {
    **dict.fromkeys(("chain", "chain_mcc", "chain_category", "logo_url", "merchant_location_map_url"), pl.String),
    **{
        "chain_confidence": pl.Float64,
        **dict.fromkeys(("is_whole", "is_distinctive", "has_shops", "is_category_own"), pl.Boolean),
    },
    **{f"chain_{name}": kind for name, kind in _LOCATION.items()},
}
_ASKED = {"description": pl.String, "route": pl.String, "country": pl.String}
_VENUES = "^(EATING_OUT|PERSONAL_CARE|HEALTH|ENTERTAINMENT/EVENTS|TRAVEL/ACCOMMODATION)"
"""A business of these categories often borrows a known name and adds a word to it, as NEW WORLD PALACE does."""
_IS_A_BUSINESS = ~pl.col("is_only_a_person") | pl.col("route").eq_missing("card")
"""A name that could as well be a person's is a merchant's only if it was paid by card."""
_BEFORE_A_BRANCH = " \N{EN DASH} "


def with_merchants(rows: pl.DataFrame, matcher: Matcher, places: Places | None, cdn_url: str | None) -> pl.DataFrame:
    """Add each row's route, and what its name, its chain, its listed place and its MCC each say of it."""
    codes = [(code, *found) for code, found in by_mcc().items()]
    mccs = pl.DataFrame(codes, schema=["mcc", "mcc_category", "mcc_confidence"], orient="row")
    rows = with_route(rows.join(mccs, on="mcc", how="left", maintain_order="left"))
    distinct = rows.select(*_ASKED).unique()
    names = list(map(without_noise, distinct["description"]))
    matches = matcher.match(names, distinct["route"].to_list())
    described = [
        _named(words, description, read_shop(description, country)) | _matched(match, country, cdn_url)
        for (description, _, country), words, match in zip(distinct.rows(), names, matches, strict=True)
    ]
    merchants = distinct.hstack(pl.DataFrame(described, schema={**_NAMED, **_MATCHED}))
    merchants = merchants.hstack(places.find(merchants) if places else FOUND.to_frame().clear(merchants.height))
    return _weighed(rows.join(merchants, on=list(_ASKED), nulls_equal=True, maintain_order="left"))


def _weighed(rows: pl.DataFrame) -> pl.DataFrame:
    """Settle the disagreements between a row's listed place, its chain and its MCC."""
    is_listed, may_be_a_person = pl.col("place_confidence") == WHOLE, ~_IS_A_BUSINESS
    rows = _without(rows, FOUND.names(), may_be_a_person | (_mcc_contradicts("place_category") & ~is_listed))
    rows = without_chain(rows, is_listed & _disagree("place_category", "chain_category") & ~pl.col("is_whole"))
    return _chain_against_mcc(rows).with_columns(refined_category=_refined_mcc())


def _chain_against_mcc(rows: pl.DataFrame) -> pl.DataFrame:
    """Let an MCC show that a doubtful name is something else. It does not unseat a name that is plainly the chain's.

    A shop's till knows what it sold, as at a supermarket's fuel pump, so there the MCC still gives the category.
    """
    is_plain = pl.col("is_whole") | (pl.col("is_distinctive") & ~pl.col("mcc_category").str.contains(_VENUES))
    stands = (is_plain & ~pl.col("has_shops")) | (pl.col("is_category_own") & (pl.col("chain_confidence") == EXACT))
    rows = rows.with_columns(is_overruled=_mcc_contradicts("chain_category") & ~stands)
    rows = without_chain(rows, pl.col("is_overruled") & ~is_plain)
    return _without(rows, ["chain_category"], pl.col("is_overruled"))


def _refined_mcc() -> pl.Expr:
    """Give a broad MCC the second level of the listed place or of the name, unless a word of the name bears it out."""
    is_borne_out = pl.col("trades").list.contains(pl.col("mcc_category"))
    is_open = pl.col("mcc").is_in(starter("mcc")["broad"].split()) & ~is_borne_out
    finer = (
        pl.when(is_open & pl.col(name).str.contains("/") & ~_disagree(name, "mcc_category")).then(name)
        for name in ("place_category", "word_category")
    )
    return pl.coalesce(*finer, "mcc_category")


def _mcc_contradicts(category: str) -> pl.Expr:
    return (pl.col("mcc_confidence") >= float(AUTOMATIC)) & _disagree("mcc_category", category)


def _disagree(one: str, other: str) -> pl.Expr:
    return (first_level_of(one) != first_level_of(other)).fill_null(False)


def without_chain(rows: pl.DataFrame, is_wrong: pl.Expr) -> pl.DataFrame:
    """Forget the chain of the rows for which a condition holds."""
    return _without(rows, list(_MATCHED), is_wrong)


def _without(rows: pl.DataFrame, columns: list[str], is_wrong: pl.Expr) -> pl.DataFrame:
    return rows.with_columns(pl.when(~is_wrong.fill_null(False)).then(pl.col(columns)))


def shown_merchant(rows: pl.DataFrame, is_spending: pl.Expr) -> pl.DataFrame:
    """Give each row its `merchant_name`, `merchant_id` and location: its chain's, or its listed place's, or its own."""
    has_chain, is_pinned = pl.col("chain").is_not_null(), pl.col("place_latitude").is_not_null()
    is_shop = is_spending & _IS_A_BUSINESS
    has_branch = has_chain & (
        ~is_pinned | ~pl.col("has_shops") | pl.col("chain_location_precision").eq_missing("merchant")
    )
    is_town_its_name = (
        pl.col("place_name").str.to_uppercase().str.contains(pl.col("locality").str.to_uppercase(), literal=True)
    )
    own = {
        "locality": pl.coalesce(pl.when(is_pinned & is_town_its_name & ~has_chain).then("place_locality"), "locality"),
        **{name: pl.coalesce(f"place_{name}", name) for name in ("latitude", "longitude")},
        "location_precision": pl.when(is_pinned).then(pl.lit("merchant")).otherwise("location_precision"),
    }
    rows = rows.with_columns(
        name=pl.coalesce("chain", pl.when(is_shop).then(pl.coalesce("place_name", "shop_name"))),
        **{name: pl.when(has_branch).then(f"chain_{name}").when(is_shop | has_chain).then(own[name]) for name in own},
    )
    name = pl.coalesce(pl.concat_str("chain", "locality", separator=_BEFORE_A_BRANCH), "name")
    degrees = pl.col("latitude", "longitude").cast(_DEGREES)
    return rows.with_columns(degrees, merchant_name=name, merchant_id=_ids(rows["name"]))


def as_unknown_shops(results: pl.DataFrame, is_unknown: pl.Expr) -> pl.DataFrame:
    """Name some stored results by their descriptors alone, where their chain has turned out to be wrong."""
    names = pl.Series([read_shop(description).name for description in results["description"]], dtype=pl.String)
    results = results.with_columns(
        merchant_name=pl.when(is_unknown).then(names).otherwise("merchant_name"),
        merchant_id=pl.when(is_unknown).then(_ids(names)).otherwise("merchant_id"),
    )
    return _without(results, ["logo_url", "merchant_location_map_url", "normalisation_confidence"], is_unknown)


def _ids(names: pl.Series) -> pl.Series:
    distinct = names.drop_nulls().unique()
    return names.replace_strict(distinct, list(map(merchant_id, distinct)), default=None, return_dtype=pl.String)


def _named(words: list[str], description: str, shop: Shop) -> Row:
    """Describe a name. Its `payee` is the cleaned name if that names someone, or else the whole descriptor."""
    name, is_person, telling = merchant_key(words), names_a_person(words), with_phrases(_without_place(words, shop))
    trade = trade_in(telling)
    return {
        "words": " ".join(telling),
        "merchant": name,
        "payee": (name if names_someone(name) else description.upper()) or None,
        "word_category": trade,
        "has_plain_trade": has_plain_trade(telling),
        "is_person": is_person,
        "is_only_a_person": not (trade or shop.has_place_or_store_number or "*" in description)
        and is_only_a_name(words),
        "is_company": is_company(words),
        "shop_name": shop.name,
        "name_and_place": shop.name_and_place,
        "trades": list(filter(None, map(trade_of, telling))),
        "shop_country": shop.country,
        "may_be_cut": shop.may_be_cut,
        **vars(shop.location or Location(None)),
    }


def _without_place(words: list[str], shop: Shop) -> list[str]:
    own = words_of(shop.name or "")
    return [word for word in words if word in own or is_company([word])] if shop.location else words


def _matched(match: Match | None, country: str | None, cdn_url: str | None) -> Row:
    if not match:
        return {}

    def url(path: str | None) -> str | None:
        return f"{cdn_url.rstrip('/')}/{quote(path.lstrip('/'))}" if path and cdn_url else None

    chain, branch = match.chain, match.branch(country)
    return {
        "chain": chain.name,
        "chain_category": chain.category,
        "chain_confidence": match.confidence,
        "chain_mcc": chain.mcc,
        "is_whole": match.is_whole,
        "is_distinctive": match.is_distinctive,
        "has_shops": chain.has_shops,
        "is_category_own": chain.is_category_own,
        "logo_url": url(chain.logo_path),
        "merchant_location_map_url": url(branch.map_path if branch else None),
        **{f"chain_{name}": value for name, value in (vars(branch.location) if branch else {}).items()},
    }
