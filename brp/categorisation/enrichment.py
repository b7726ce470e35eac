"""Gives each row its merchant and category, from a correction, the directory, the MCC or the classifier."""

from dataclasses import dataclass
from urllib.parse import quote

import polars as pl

from brp.categorisation import categories
from brp.categorisation.descriptors import merchant_key, names_someone, without_noise
from brp.categorisation.levels import as_levels
from brp.categorisation.matching import Match, Matcher
from brp.categorisation.model import Model

STARTER = "starter"
"""Results carry this model version while no trained model is in use."""
_CONFIDENCE = pl.Decimal(5, 4)
_WORD_CONFIDENCE = pl.when(pl.col("word_category").is_not_null()).then(categories.WORD_CONFIDENCE)
_TEXTS = ("description", "merchant", "payee", "word_category", "chain", "chain_category", "chain_mcc", "merchant_name")
_DESCRIBED = {
    **dict.fromkeys((*_TEXTS, "logo_url", "merchant_location_map_url"), pl.String),
    "chain_confidence": pl.Float64,
}


@dataclass(frozen=True)
class Enricher:
    matcher: Matcher
    cdn_url: str | None = None
    model: Model | None = None
    model_version: str = STARTER

    def describe(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add each row's merchant, and the categories that its chain, its words and its MCC suggest."""
        descriptions = rows["description"].unique().to_list()
        words = list(map(without_noise, descriptions))
        names, matches = map(merchant_key, words), self.matcher.match(words)
        described = [
            (description, name, _payee(name, description), categories.by_word(name), *self._merchant(match))
            for description, name, match in zip(descriptions, names, matches, strict=True)
        ]
        codes = [(code, *found) for code, found in categories.by_mcc().items()]
        by_mcc = pl.DataFrame(codes, schema=["mcc", "mcc_category", "mcc_confidence"], orient="row")
        merchants = pl.DataFrame(described, schema=_DESCRIBED, orient="row")
        rows = rows.join(merchants, on="description", maintain_order="left")
        return rows.join(by_mcc, on="mcc", how="left", maintain_order="left")

    def classify(self, described: pl.DataFrame) -> pl.DataFrame:
        """Predict each row's `category` and `confidence`. With no model, use a word that names the merchant's trade."""
        if self.model and described.height:
            return self.model.predict(described)
        return described.select(category="word_category", confidence=_WORD_CONFIDENCE)

    def enrich(self, rows: pl.DataFrame, corrections: pl.DataFrame) -> pl.DataFrame:
        """Add each row's merchant, final category, confidence and routing.

        `corrections` has the columns `customer_id`, `merchant_key` and `corrected` (a category), oldest first.
        """
        rows = self.describe(rows).with_columns(merchant_key=pl.coalesce("chain", "payee"))
        latest = corrections.unique(["customer_id", "merchant_key"], keep="last")
        rows = rows.join(latest, on=["customer_id", "merchant_key"], how="left", maintain_order="left").with_row_index()
        is_settled = pl.max_horizontal("chain_confidence", "mcc_confidence", 0) >= float(categories.AUTOMATIC)
        open_rows = rows.filter(~is_settled)
        classified = self.classify(open_rows).with_columns(open_rows["index"])
        rows = rows.join(classified, on="index", how="left", maintain_order="left")
        offers = {
            "correction": (pl.col("corrected"), pl.when(pl.col("corrected").is_not_null()).then(1.0)),
            "directory": (pl.col("chain_category"), pl.col("chain_confidence")),
            "mcc": (pl.col("mcc_category"), pl.col("mcc_confidence")),
            "classifier" if self.model else "word": (pl.col("category"), pl.col("confidence")),
            "word": (pl.col("word_category"), _WORD_CONFIDENCE),
        }
        # Take the first offer that is sure enough to be automatic or, if there is none, the surest.
        bar = pl.min_horizontal(pl.max_horizontal(each for _, each in offers.values()), float(categories.AUTOMATIC))
        parts = [(sure >= bar, name, sure, pl.lit(source)) for source, (name, sure) in offers.items()]
        category, confidence, source = (
            pl.coalesce(pl.when(part[0]).then(part[n]) for part in parts) for n in (1, 2, 3)
        )
        rows = rows.with_columns(
            category=category, confidence=confidence.fill_null(0).round(4).cast(_CONFIDENCE), category_source=source
        )
        return _routed(rows).with_columns(mcc=pl.coalesce("mcc", "chain_mcc"), model_version=pl.lit(self.model_version))

    def _merchant(self, match: Match | None) -> tuple[str | float | None, ...]:
        """Return a match's values for the columns of `_DESCRIBED` from `chain` onwards."""
        if not match:
            return (None,) * 7
        chain, location = match.chain, match.location
        name = f"{chain.name} \N{EN DASH} {location}" if location else chain.name
        paths = chain.logo_path, chain.locations[location] if location else None
        urls = (
            f"{self.cdn_url.rstrip('/')}/{quote(path.lstrip('/'))}" if path and self.cdn_url else None for path in paths
        )
        return chain.name, chain.category, chain.mcc, name, *urls, match.confidence


def _payee(name: str, description: str) -> str | None:
    """Choose the text that identifies a payee: the cleaned name if it names someone, or else the whole descriptor."""
    return (name if names_someone(name) else description.upper()) or None


def _routed(rows: pl.DataFrame) -> pl.DataFrame:
    """Route each row by its confidence to AUTO, ASK or OTHER, and split its category into two levels."""
    confidence, other = pl.col("confidence"), pl.lit(categories.OTHER)
    is_automatic, is_offered = confidence >= categories.AUTOMATIC, confidence >= categories.ASKING
    return rows.with_columns(
        *as_levels(pl.when(is_offered).then("category").otherwise(other)),
        categorisation_confidence=confidence,
        normalisation_confidence=pl.col("chain_confidence").round(4).cast(_CONFIDENCE),
        routing=pl.when(is_automatic).then(pl.lit("AUTO")).when(is_offered).then(pl.lit("ASK")).otherwise(other),
    )
