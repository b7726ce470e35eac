"""Holds the bank's list of places, and finds in it a shop's name, whole or cut, within the shop's locality."""

from dataclasses import dataclass, field
from functools import cache
from io import BytesIO

import polars as pl

from brp.categorisation.categories import first_level_of
from brp.categorisation.localities import ABROAD, KM_PER_DEGREE, NEAR_KM, key_of, localities
from brp.categorisation.words import COMPANY_SUFFIXES

SCHEMA = pl.Schema(
    {"name": pl.String, "category": pl.String, "locality": pl.String, "latitude": pl.Float64, "longitude": pl.Float64}
)
FOUND = pl.Schema(
    {
        **{"place_name": pl.String, "place_category": pl.String, "place_confidence": pl.Float64},
        **{"place_locality": pl.String, "place_latitude": pl.Float64, "place_longitude": pl.Float64},
    }
)
WHOLE, CUT, DOUBTFUL = 0.95, 0.9, 0.7
_NARROWEST_FIELD = 10
"""No bank's field is so narrow that it leaves fewer characters of a name than this."""
_SHORTEST_SURE_CUT = 15
"""A shorter start of a name is sure only in its locality, since many a name that is not listed starts the same way."""
_MOST_CANDIDATES = 100
_SUFFIX = rf"([\s,.]+({'|'.join(sorted(COMPANY_SUFFIXES))}|P/L))+\W*$"
_TASMAN_SEA = 160
"""New Zealand is east of this longitude, and Australia is west of it."""
_LAST_CHARACTER = chr(0x10FFFF)


@dataclass(frozen=True)
class Places:
    rows: pl.DataFrame = field(repr=False)
    """These have SCHEMA and the keys that they are looked up by, in the order of `long_key`."""

    @classmethod
    def of(cls, places: pl.DataFrame) -> "Places":
        names = places["locality"].drop_nulls().unique()
        keyed = places.with_columns(
            pl.col("name").str.replace(f"(?i){_SUFFIX}", ""),
            key=_key(pl.col("name"), has_suffix=False),
            long_key=_key(pl.col("name"), has_suffix=True),
            area=pl.col("locality").replace_strict(
                names, list(map(key_of, names)), default=None, return_dtype=pl.String
            ),
        )
        return cls(keyed.filter(pl.col("key") != "").unique().sort("long_key", *SCHEMA))

    def to_bytes(self) -> bytes:
        self.rows.write_parquet(file := BytesIO())
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Places":
        return cls(pl.read_parquet(BytesIO(data)))

    def find(self, shops: pl.DataFrame) -> pl.DataFrame:
        """Give FOUND for each shop, which has a `shop_name`, a `name_and_place`, `may_be_cut`, and where it is.

        If several places fit, only what they all share is given. Coordinates need one place, in the shop's locality.
        """
        names = shops["locality"].drop_nulls().unique()
        area = pl.col("locality").replace_strict(names, list(map(key_of, names)), default=None, return_dtype=pl.String)
        shops = shops.with_row_index("shop")
        here = shops.filter(pl.col("shop_country").ne_missing(ABROAD))
        asked = pl.concat(
            [
                here.select("shop", "shop_country", "may_be_cut", text="shop_name", wanted=area, is_with_place=False),
                here.drop_nulls("locality").select(
                    "shop",
                    "shop_country",
                    may_be_cut=True,
                    text="name_and_place",
                    wanted=pl.lit(None, pl.String),
                    is_with_place=True,
                ),
            ]
        ).with_columns(asked=_key(pl.col("text"), has_suffix=False), size=pl.col("text").str.len_chars())
        whole = asked.join(self.rows, left_on="asked", right_on="key", coalesce=False).with_columns(is_whole_name=True)
        cut = self._starting_with(asked.filter("may_be_cut", pl.col("size") >= _NARROWEST_FIELD))
        fits = _in_their_localities(pl.concat([whole, cut.with_columns(is_whole_name=False)], how="diagonal"))
        for is_better in ("is_whole_name", "is_with_place", "is_same_area"):
            fits = fits.filter(pl.col(is_better) == pl.col(is_better).any().over("shop"))
        found = fits.group_by("shop").agg(**_what_is_shared())
        return shops.select("shop").join(found, on="shop", how="left", maintain_order="left").select(FOUND.names())

    def _starting_with(self, asked: pl.DataFrame) -> pl.DataFrame:
        keys = self.rows["long_key"]
        spans = asked.with_columns(
            first=keys.search_sorted(asked["asked"]), end=keys.search_sorted(asked["asked"] + _LAST_CHARACTER)
        )
        spans = spans.filter((pl.col("end") - pl.col("first")).is_between(1, _MOST_CANDIDATES))
        pairs = spans.with_columns(at=pl.int_ranges("first", "end")).explode("at")
        return pairs.select(asked.columns).hstack(self.rows[pairs["at"]])


def _key(name: pl.Expr, has_suffix: bool) -> pl.Expr:
    """Reduce a name to its letters and digits, without the words and long numbers that a descriptor may leave out."""
    words = name.str.normalize("NFKD").str.to_uppercase().str.replace_all(r"[\p{M}'\x{2019}]", "")
    words = words.str.replace_all(r"^THE\b|\bAND\b|\b[0-9]{3,}\b", " ")
    words = words if has_suffix else words.str.replace(_SUFFIX, "")
    return words.str.replace_all(r"[\W_]", "")


def _in_their_localities(fits: pl.DataFrame) -> pl.DataFrame:
    """Keep the places that are in the locality which is wanted, or near it, and those of which that cannot be told."""
    is_in_new_zealand = pl.col("longitude").abs() > _TASMAN_SEA
    fits = fits.filter((is_in_new_zealand == (pl.col("shop_country") == "NZ")).fill_null(True))
    fits = fits.with_row_index("fit").with_columns(is_same_area=pl.col("area").eq(pl.col("wanted")).fill_null(False))
    north = pl.col("latitude") - pl.col("latitude_right")
    east = (pl.col("longitude") - pl.col("longitude_right")) * pl.col("latitude").radians().cos()
    near = fits.join(_centres(), on="wanted").filter(KM_PER_DEGREE * (north**2 + east**2).sqrt() <= NEAR_KM)
    is_local = pl.col("is_same_area") | pl.col("fit").is_in(near["fit"].implode())
    is_unplaced = pl.col("wanted").is_null() | (pl.col("area").is_null() & pl.col("latitude").is_null())
    return fits.with_columns(is_local=is_local | pl.col("is_with_place")).filter(pl.col("is_local") | is_unplaced)


def _what_is_shared() -> dict[str, pl.Expr]:
    def shared(value: pl.Expr) -> pl.Expr:
        return pl.when(value.drop_nulls().n_unique() == 1).then(value.drop_nulls().first())

    is_local, is_whole_name = pl.col("is_local").all(), pl.col("is_whole_name").first()
    is_sure = is_whole_name | is_local | (pl.col("size").first() >= _SHORTEST_SURE_CUT)
    is_named = is_sure & (pl.col("key").n_unique() == 1)
    is_the_one = is_local & (pl.len() == 1)
    return {
        "place_name": pl.when(is_named).then(pl.col("name").first()),
        "place_category": pl.coalesce(shared(pl.col("category")), shared(first_level_of("category"))),
        "place_confidence": pl.when(is_whole_name).then(WHOLE).when(is_sure).then(CUT).otherwise(DOUBTFUL),
        **{f"place_{name}": pl.when(is_the_one).then(pl.col(name).first()) for name in SCHEMA.names()[2:]},
    }


@cache
def _centres() -> pl.DataFrame:
    rows = [(key_of(each.name), each.latitude, each.longitude) for each in localities()]
    return pl.DataFrame(rows, ["wanted", "latitude", "longitude"], orient="row")
