"""Makes a static map of each of the bank's merchant locations, and keeps it in S3."""

import re
from hashlib import sha256

from brp.adapters import aws, http
from brp.adapters.settings import Settings
from brp.categorisation.descriptors import words_of
from brp.domain.errors import Code, PlatformError
from brp.domain.rows import Row

_KINDS = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg"}


def make_map(settings: Settings, row: Row) -> str:
    """Download a location's map, put it in S3, and return its path.

    The path changes with the coordinates, so a CDN never serves the map of an old address.
    """
    template, bucket = settings.map_url and settings.map_url.get_secret_value(), settings.merchant_bucket
    if not (template and bucket and "{latitude}" in template and "{longitude}" in template):
        cause = "maps need BRP_MERCHANT_BUCKET, and BRP_MAP_URL with {latitude} and {longitude}"
        raise PlatformError(Code.ENV_MISSING, cause)
    client = aws.client("s3", settings.is_local)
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
