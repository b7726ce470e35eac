"""The known merchants and their maps. The bank's own directory takes precedence over the starter chains."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256

from brp.categorisation.categories import category_of, starter
from brp.categorisation.localities import Location
from brp.categorisation.words import word_list, words_of
from brp.core import aws
from brp.core.errors import Code, PlatformError
from brp.core.settings import Settings
from brp.core.text import Row
from brp.files.tables import find_tables, label
from brp.sources import http

COLUMNS = (
    "chain",
    "category_l1",
    "category_l2",
    "aliases",
    "mcc",
    "logo_path",
    "location",
    "latitude",
    "longitude",
    "map_path",
)

_KINDS = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg"}


_SHOPLESS = (
    "UTILITIES",
    "FINANCE",
    "GOVERNMENT",
    "ENTERTAINMENT/MEDIA",
    "BUSINESS/SOFTWARE",
    "TRAVEL/FLIGHTS",
    "TRANSPORT/TAXI",
)


@dataclass(frozen=True)
class Branch:
    location: Location
    map_path: str | None = None


@dataclass
class Chain:
    name: str
    category: str
    aliases: list[str] = field(default_factory=list)
    mcc: str | None = None
    logo_path: str | None = None
    branches: list[Branch] = field(default_factory=list)
    is_category_own: bool = False
    """If true, the bank's directory states the category."""

    @cached_property
    def has_shops(self) -> bool:
        """Say whether the chain sells from shops. If not, neither a town nor an MCC says anything about a purchase."""
        is_listed = "".join(words_of(self.name)) in word_list("shopless_chains")
        return not (is_listed or self.category.startswith(_SHOPLESS))


def read_directory(data: bytes) -> list[Row]:
    """Read the bank's directory as rows with COLUMNS. It is configuration, so one bad row refuses the whole file."""
    rows = []
    for table in find_tables(data, lambda row: "chain" in map(label, row), "the column chain", is_of_rates=False):
        fields = {f"_{name}": index for name in COLUMNS if (index := table.find(name)) is not None}
        for cells in table.select(fields).iter_rows(named=True):
            row = {name: cells.get(f"_{name}") for name in COLUMNS}
            row |= {name: (row[name] or "").replace(",", ".") or None for name in ("latitude", "longitude")}
            if fault := cells["fault"] or next(_faults(row), None):
                raise PlatformError(
                    Code.SETTING_INVALID, f"the merchant directory, {cells['location']}: {fault}", "Correct it."
                )
            rows.append(row)
    return rows


def chains(own: list[Row]) -> list[Chain]:
    """Merge the bank's directory into the starter chains. The bank's chains come last, so that their spellings win."""
    found = {}
    for category, entries in starter("chains").items():
        for name, *aliases in (entry.split("|") for entry in entries):
            found[label(name)] = Chain(name, category, aliases)
    for row in own:
        stated, chain = category_of(row["category_l1"], row["category_l2"]), found.pop(label(row["chain"]), None)
        if not (chain := chain or (Chain(row["chain"], stated) if stated else None)):
            raise PlatformError(
                Code.SETTING_INVALID, f"the merchant directory gives {row['chain']} no category", "Correct it."
            )
        chain.name, chain.category = row["chain"], stated or chain.category
        chain.is_category_own |= bool(stated)
        chain.mcc = row["mcc"].zfill(4) if row["mcc"] else chain.mcc
        chain.logo_path = row["logo_path"] or chain.logo_path
        chain.aliases += [alias for alias in (row["aliases"] or "").split("|") if words_of(alias)]
        if row["location"]:
            chain.branches.insert(0, Branch(_location(row), row["map_path"]))
        found[label(chain.name)] = chain
    return list(found.values())


def _location(row: Row) -> Location:
    if not row["latitude"]:
        return Location(row["location"])
    return Location(row["location"], float(row["latitude"]), float(row["longitude"]), location_precision="merchant")


def _faults(row: Row) -> Iterator[str]:
    if not words_of(row["chain"] or ""):
        yield "chain is empty"
    if (row["category_l1"] or row["category_l2"]) and not category_of(row["category_l1"], row["category_l2"]):
        yield "the category is not one that `brp categories list` gives"
    if not re.fullmatch("[0-9]{3,4}", row["mcc"] or "0000"):
        yield "mcc is not four digits"
    for name, most in (("latitude", 90), ("longitude", 180)):
        is_degrees = re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", row[name] or "") and abs(float(row[name])) <= most
        if (row["latitude"] or row["longitude"]) and not is_degrees:
            yield f"{name} is not a number of degrees"


def make_map(settings: Settings, row: Row) -> str:
    """Download a location's map, put it in S3, and return its path.

    The path changes with the coordinates, so a CDN never serves the map of an old address.
    """
    template, bucket = settings.map_url and settings.map_url.get_secret_value(), settings.merchant_bucket
    if not (template and bucket and "{latitude}" in template and "{longitude}" in template):
        cause = "maps need BRP_MERCHANT_BUCKET, and BRP_MAP_URL with {latitude} and {longitude}"
        raise PlatformError(Code.ENV_MISSING, cause)
    client = aws.Aws(settings.is_local).client("s3")
    url = template.replace("{latitude}", row["latitude"]).replace("{longitude}", row["longitude"])
    image = http.download(url, settings.http_timeout_seconds)
    if not (kind := next((kind for magic, kind in _KINDS.items() if image.startswith(magic)), None)):
        raise PlatformError(Code.FILE_UNRECOGNISED, "the map service gave no PNG or JPEG", "Check BRP_MAP_URL.")
    name = re.sub("[^a-z0-9]+", "-", " ".join(words_of(f"{row['chain']} {row['location']}")).lower())
    place = sha256(f"{row['latitude']},{row['longitude']}".encode()).hexdigest()[:6]
    path = f"maps/{name}-{place}.{kind}"
    with aws.named_failures(Code.MAP_UPLOAD_FAILED):
        client.put_object(Bucket=bucket, Key=path, Body=image, ContentType=f"image/{kind}")
    return path
