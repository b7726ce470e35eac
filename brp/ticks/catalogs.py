"""Connects to the Iceberg catalog that the settings name."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pyiceberg.catalog import Catalog, load_catalog

from brp.adapters import process
from brp.adapters.loopback import require_loopback, would_expose_a_secret
from brp.adapters.settings import Settings
from brp.domain.errors import Code, PlatformError

_ASSUMED_TOKEN_SECONDS = 300
"""An OAuth2 token whose reply does not say how long it lasts is taken to last this long."""


def local(lake: Path) -> Catalog:
    lake.mkdir(parents=True, exist_ok=True)
    return load_catalog("brp", type="sql", uri=f"sqlite:///{lake}/catalog.db?timeout=60", warehouse=f"file://{lake}")


def remote(settings: Settings) -> Catalog:
    is_rest, aws = settings.iceberg_catalog == "rest", os.environ.get("AWS_ENDPOINT_URL")
    if not (settings.iceberg_uri if is_rest else settings.iceberg_warehouse):
        raise PlatformError(Code.ENV_MISSING, f"that catalog needs BRP_ICEBERG_{'URI' if is_rest else 'WAREHOUSE'}")
    if settings.is_local:
        require_loopback(
            [urlsplit(str(each or "")).hostname for each in ([settings.iceberg_uri, aws] if is_rest else [aws])],
            "the catalog, or its S3,",
        )
    region = process.aws_region()
    properties = {
        "type": settings.iceberg_catalog,
        "uri": settings.iceberg_uri and str(settings.iceberg_uri),
        "warehouse": settings.iceberg_warehouse,
        "client.region": region,
        **dict.fromkeys(["s3.endpoint", "glue.endpoint"], aws),
        **(_rest_login(settings, region) if is_rest else {}),
    }
    given: dict[str, Any] = {name: value for name, value in properties.items() if value}
    return load_catalog("brp", **given)


def _rest_login(settings: Settings, region: str | None) -> dict[str, Any]:
    """Give the properties by which a REST catalog is logged in to. OAuth2 and SigV4 renew themselves."""
    login: dict[str, Any] = {"token": settings.iceberg_token and settings.iceberg_token.get_secret_value()}
    if settings.iceberg_client_id or settings.iceberg_client_secret or settings.iceberg_token_url:
        login = {"auth": {"type": "oauth2", "oauth2": _oauth(settings)}}
    if service := settings.iceberg_sigv4_service:
        if not region:
            raise PlatformError(Code.ENV_MISSING, "BRP_ICEBERG_SIGV4_SERVICE needs AWS_REGION")
        login |= {"rest.sigv4-enabled": "true", "rest.signing-name": service, "rest.signing-region": region}
    return login


def _oauth(settings: Settings) -> dict[str, Any]:
    secret, url = settings.iceberg_client_secret, settings.iceberg_token_url
    if not (settings.iceberg_client_id and secret and url):
        needed = "BRP_ICEBERG_CLIENT_ID, BRP_ICEBERG_CLIENT_SECRET and BRP_ICEBERG_TOKEN_URL"
        raise PlatformError(Code.ENV_MISSING, f"OAuth2 needs all of {needed}")
    if settings.is_local:
        require_loopback([urlsplit(str(url)).hostname], "the catalog's token address")
    if would_expose_a_secret(str(url)):
        raise PlatformError(Code.SETTING_INVALID, "BRP_ICEBERG_TOKEN_URL is not https, and would be sent a secret")
    return {
        "client_id": settings.iceberg_client_id,
        "client_secret": secret.get_secret_value(),
        "token_url": str(url),
        "scope": settings.iceberg_scope,
        "expires_in": _ASSUMED_TOKEN_SECONDS,
    }
