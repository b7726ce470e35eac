"""Gives each row its kind, its merchant and its category."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from brp.categorisation import categories
from brp.categorisation.categories import AUTOMATIC, as_levels, first_level_of
from brp.categorisation.kinds import SPENDING_KINDS, with_kind
from brp.categorisation.matching import Matcher
from brp.categorisation.merchants import shown_merchant, with_merchants, without_chain
from brp.categorisation.model import Model
from brp.categorisation.places import Places
from brp.categorisation.starter_model import Name, StarterModel, shipped

STARTER = "starter"
"""Results carry this model version until the bank has trained a model of its own."""
_CONFIDENCE = pl.Decimal(5, 4)
_AUTOMATIC, _ASKING = float(categories.AUTOMATIC), float(categories.ASKING)
_PLAIN_TRADE_CONFIDENCE, _GROUNDLESS_CONFIDENCE = 0.9, 0.8

_CLASSIFIED = {"category": pl.String, "confidence": pl.Float64, "category_source": pl.String}
_IS_CHAIN_SURE = pl.col("chain_confidence") >= _AUTOMATIC
_IS_SPENDING = pl.col("kind").is_in(SPENDING_KINDS)

_LEAST_TO_COUNT = 0.5
"""A source that is less sure than this lends no support to another."""


@dataclass(frozen=True)
class Suggestion:
    """A suggestion is one source's category for each row, which is null where it has none, and its confidence."""

    source: pl.Expr
    category: pl.Expr
    confidence: pl.Expr

    @property
    def sureness(self) -> pl.Expr:
        return pl.when(self.category.is_not_null()).then(self.confidence)


def suggest(source: str, category: str, confidence: str) -> Suggestion:
    """Make a suggestion from a source's name and the names of its two columns."""
    return Suggestion(pl.lit(source), pl.col(category), pl.col(confidence))


_DIRECTORY = suggest("directory", "chain_category", "chain_confidence")
_MCC = suggest("mcc", "refined_category", "mcc_confidence")
_PLACE = suggest("place", "place_category", "place_confidence")
_NAME = suggest("name", "name_category", "name_confidence")


@dataclass(frozen=True)
class Enricher:
    matcher: Matcher
    cdn_url: str | None = None
    model: Model | None = None
    """This is the bank's own model, if it has trained one."""
    model_version: str = STARTER
    places: Places | None = None
    places_version: str | None = None
    starter: StarterModel = field(default_factory=shipped, repr=False)

    def describe(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add each row's merchant and kind, and the `merchant_key` under which a correction of it is remembered."""
        absent = (
            pl.lit(None, pl.String).alias(name) for name in ("direction", "memo", "country") if name not in rows.columns
        )
        rows = with_kind(with_merchants(rows.with_columns(absent), self.matcher, self.places, self.cdn_url))
        rows = without_chain(rows, ~_IS_SPENDING & pl.col("chain_category").ne_missing(pl.col("kind_category")))
        # A customer who corrects a shop's category does not mean the wages that the shop pays them.
        other_key = pl.concat_str("kind", "is_money_in", "payee", separator=":")
        # Nor do they mean every branch of a chain whose name the shop's only resembles.
        party = pl.coalesce(pl.when(_IS_CHAIN_SURE).then("chain"), "payee")
        return rows.with_columns(merchant_key=pl.when(_IS_SPENDING).then(party).otherwise(other_key))

    def features(self, described: pl.DataFrame) -> pl.DataFrame:
        """Add the starter model's `name_category` and `name_confidence`. A trade word gives it its second level."""
        names = described.select("words").unique()
        names = names.hstack(self.starter.predict([Name.of(words.split()) for words in names["words"]]))
        is_named = first_level_of("word_category") == pl.col("category")
        plain = pl.when(is_named & pl.col("has_plain_trade")).then(_PLAIN_TRADE_CONFIDENCE)
        rows = described.join(names, on="words", maintain_order="left").with_columns(
            name_category=pl.when(is_named).then("word_category").otherwise("category"),
            name_confidence=pl.max_horizontal("confidence", plain),
        )
        return rows.drop("category", "confidence")

    def classify(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Give the `category`, `confidence` and `category_source` that the models arrive at, for rows with features.

        The bank's own model has learnt how far to trust the starter, so it decides. But it cannot give a category that
        it has no labels of, so there the starter's answer stands for a new merchant. Its confidence holds only for
        names like its labels, so an answer that nothing else supports is never automatic.
        """
        first = rows.select(**choose(added_up([_DIRECTORY, _MCC, _PLACE, _NAME])))
        if not self.model:
            return first
        moved = categories.moved_categories()
        own = self.model.predict(rows).rename({"category": "own", "confidence": "own_confidence"})
        own = own.with_columns(pl.col("own").replace(moved))
        learnt = [moved.get(name, name) for name in self.model.text.classes]
        is_new, is_offered = ~pl.col("is_labelled"), pl.col("confidence") >= _ASKING
        agrees = first_level_of("own") == first_level_of("category")
        is_unlearnt = ~first_level_of("category").is_in(list(map(categories.first_level, learnt)))
        is_groundless = is_new & ~pl.col("resembles") & ~(agrees & is_offered)
        is_impossible = pl.col("own").str.starts_with("INCOME") & pl.col("direction").eq_missing("debit")
        stands = is_impossible | (is_new & is_unlearnt & is_offered)
        is_covered = pl.col("category").is_in(learnt) | first_level_of("category").is_in(learnt)
        stands |= is_groundless & ~is_covered & (pl.col("confidence") >= _AUTOMATIC)
        may_refine = is_new | ~pl.col("own").str.contains("/")
        is_finer = may_refine & agrees & pl.col("category").str.contains("/") & ~pl.col("category").is_in(learnt)
        most = pl.when(is_groundless).then(_GROUNDLESS_CONFIDENCE).otherwise(1)
        return first.hstack([*own, rows["direction"]]).select(
            category=pl.when(stands | is_finer).then("category").otherwise("own"),
            confidence=pl.when(stands).then("confidence").otherwise(pl.min_horizontal("own_confidence", most)),
            category_source=pl.when(stands).then("category_source").otherwise(pl.lit("classifier")),
        )

    def enrich(self, rows: pl.DataFrame, corrections: pl.DataFrame | None = None) -> pl.DataFrame:
        """Add each row's kind, merchant, final category, confidence and routing.

        `corrections` has the postings that customers corrected, oldest first, each with its category in `corrected`.
        """
        rows = self._with_corrections(self.describe(rows), corrections).with_row_index()
        is_settled = pl.max_horizontal(_DIRECTORY.sureness, _MCC.sureness, _PLACE.sureness, 0) >= _AUTOMATIC
        open_rows = rows.filter(_IS_SPENDING & ~is_settled)
        classified = self.classify(self.features(open_rows)) if open_rows.height else pl.DataFrame(schema=_CLASSIFIED)
        classified = classified.with_columns(open_rows["index"])
        rows = rows.join(classified, on="index", how="left", maintain_order="left")
        offers = [
            Suggestion(pl.lit("correction"), pl.col("corrected"), pl.lit(1.0)),
            suggest("kind", "kind_category", "kind_confidence"),
            *(
                Suggestion(each.source, pl.when(is_settled).then(each.category), each.confidence)
                for each in (_DIRECTORY, _MCC, _PLACE)
            ),
            Suggestion(pl.col("category_source"), pl.col("category"), pl.col("confidence")),
        ]
        rows = rows.with_columns(**choose(offers))
        disagrees = first_level_of("category") != first_level_of("chain_category")
        is_unproven = ~_IS_CHAIN_SURE & (disagrees | (pl.col("confidence") < _AUTOMATIC))
        rows = without_chain(rows, is_unproven | (disagrees & pl.col("corrected").is_null()))
        return _routed(shown_merchant(rows, _IS_SPENDING)).with_columns(
            amount=pl.when(pl.col("kind") == "refund").then(-pl.col("amount").abs()).otherwise("amount"),
            mcc=pl.coalesce("mcc", "chain_mcc"),
            model_version=pl.lit(self.model_version),
        )

    def _with_corrections(self, rows: pl.DataFrame, corrections: pl.DataFrame | None) -> pl.DataFrame:
        """Add the category that the customer last chose for the same party, as `corrected`.

        The party is worked out afresh, since the directory may have learnt its name since the correction was stored.
        """
        if corrections is not None:
            corrections = corrections.join(rows, on="customer_id", how="semi", maintain_order="left")
        if corrections is None or not corrections.height:
            return rows.with_columns(corrected=pl.lit(None, pl.String))
        keys = ["customer_id", "merchant_key"]
        latest = self.describe(corrections).unique(keys, keep="last")
        latest = latest.select(*keys, pl.col("corrected").replace(categories.moved_categories()))
        return rows.join(latest, on=keys, how="left", maintain_order="left")


def _routed(rows: pl.DataFrame) -> pl.DataFrame:
    """Route each row by its confidence to AUTO, ASK or OTHER, and split its category into two levels."""
    confidence, other = pl.col("confidence").fill_null(0).round(4).cast(_CONFIDENCE), pl.lit(categories.OTHER)
    is_automatic, is_offered = confidence >= categories.AUTOMATIC, confidence >= categories.ASKING
    return rows.with_columns(
        *as_levels(pl.when(is_offered).then("category").otherwise(other)),
        categorisation_confidence=confidence,
        normalisation_confidence=pl.col("chain_confidence").round(4).cast(_CONFIDENCE),
        routing=pl.when(is_automatic).then(pl.lit("AUTO")).when(is_offered).then(pl.lit("ASK")).otherwise(other),
    )


def choose(offers: Sequence[Suggestion]) -> dict[str, pl.Expr]:
    """Take the first offer that is sure enough to be automatic or, if there is none, the surest."""
    bar = pl.min_horizontal(pl.max_horizontal(each.sureness for each in offers), float(AUTOMATIC))
    wins = [pl.when(each.sureness >= bar) for each in offers]
    return {
        "category": pl.coalesce(won.then(each.category) for won, each in zip(wins, offers, strict=True)),
        "confidence": pl.coalesce(won.then(each.confidence) for won, each in zip(wins, offers, strict=True)),
        "category_source": pl.coalesce(won.then(each.source) for won, each in zip(wins, offers, strict=True)),
    }


def added_up(offers: Sequence[Suggestion]) -> list[Suggestion]:
    """Raise the confidence of offers that agree on the first level: they are wrong only if all of them are.

    The sources must be independent. Two that agree at 0.6 and 0.7 give 0.88. An offer that is automatic stays as it is.
    """

    def with_support(one: Suggestion) -> Suggestion:
        doubt = 1 - one.confidence
        for other in (each for each in offers if each is not one):
            agrees = first_level_of(other.category) == first_level_of(one.category)
            doubt *= pl.when(agrees & (other.confidence >= _LEAST_TO_COUNT)).then(1 - other.confidence).otherwise(1)
        needs_support = one.confidence.is_between(_LEAST_TO_COUNT, float(AUTOMATIC), closed="left")
        return replace(one, confidence=pl.when(needs_support).then(1 - doubt).otherwise(one.confidence))

    return list(map(with_support, offers))
