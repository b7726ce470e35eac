"""Finds the secrets that the settings, the providers file and its presets name, so that they can be used and masked."""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from pydantic import SecretStr
from pydantic_settings import BaseSettings

from brp.core.aws import Aws, named_failures
from brp.core.errors import Code, PlatformError
from brp.core.secrets import in_address, in_connection_string, in_setting, keep_masked
from brp.core.setting_types import split_addresses
from brp.core.settings import Settings
from brp.core.text import decode
from brp.sources.endpoint import presets

_NAMED = re.compile(r"\$\{([A-Za-z_]\w*)\}")
_PRESET = re.compile(r"""^\s*preset\s*=\s*["']([\w-]+)""", re.MULTILINE)

_QUOTED_ADDRESS = re.compile(r"""(?i)(["'])(https?://.*?)\1""")
_ENTRY_NAME = re.compile(r"""^\s*\[["']?([^\]"']+)""", re.MULTILINE)


def providers_text(path: Path | str | None) -> str:
    """Read the providers file as plain text.

    It is not parsed, because that needs Polars, and a faulty mapping must not stop a read-only command.
    """
    try:
        if not (path and Path(path).expanduser().is_file()):  # A pipe can be read only once.
            return ""
        data = Path(path).expanduser().read_bytes()
    except OSError:
        return ""
    return decode(data)


def names_in_use(providers: Path | str | None) -> set[str]:
    """Name the secrets that the providers file, its presets and the sources' addresses refer to."""
    text = providers_text(providers)
    addresses = [value for name, value in os.environ.items() if re.fullmatch(r"BRP_\w+_URL", name)]
    of_presets = [str(presets().get(name.lower(), "")) for name in _PRESET.findall(text)]
    return set(_NAMED.findall("\n".join([text, *addresses, *of_presets])))


def remember_secret(value: str) -> None:
    """Mask a secret from now on. An address that has only a host is none, and its keys are masked by themselves."""
    is_address, is_only_a_host = (re.match(f"(?i)https?://{rest}", value) for rest in ("", "[^/?]*/?$"))
    keep_masked([*(in_address(value) if is_address else ()), *([] if is_only_a_host else [value])])


def look_up(name: str, settings: Settings, aws: Aws) -> str:
    """Give a secret's value: from AWS if its name says so, or else from the settings."""
    store, _, key = name.partition(":")
    from_aws = _from_ssm if store == "ssm" else _from_secrets_manager
    value = from_aws(aws, key) if key else settings.variable(name)
    if not (value := value.strip()):
        raise PlatformError(Code.ENV_MISSING, f"the request needs the secret {name}, which is not set")
    remember_secret(value)
    return value


def _from_ssm(aws: Aws, path: str) -> str:
    with named_failures(Code.SSM_PARAM_READ_FAILED, about=path):
        return str(aws.reading_client("ssm").get_parameter(Name=path, WithDecryption=True)["Parameter"]["Value"])


def _from_secrets_manager(aws: Aws, reference: str) -> str:
    """Read a secret by its name or ARN. After a `#`, the reference may name one key of a secret that is JSON."""
    secret_id, _, key = reference.partition("#")
    with named_failures(Code.SSM_PARAM_READ_FAILED, about=secret_id):
        secret = aws.reading_client("secretsmanager").get_secret_value(SecretId=secret_id)
    text = str(secret.get("SecretString") or secret["SecretBinary"].decode(errors="replace"))
    try:
        return str(json.loads(text)[key]) if key else text
    except (ValueError, LookupError, TypeError):
        raise PlatformError(Code.ENV_MISSING, f"the secret {secret_id} is not JSON with the key {key}") from None


def remember_secrets(settings: BaseSettings) -> None:
    """Find every configured secret, and register it for masking."""
    fields = vars(settings)
    providers = providers_text(fields["providers"])
    addresses = [
        *_addresses_in_environment(type(settings)),
        *(address.get_secret_value() for address in fields["stored_addresses"].values()),
        *(address for _quote, address in _QUOTED_ADDRESS.findall(providers)),
    ]
    secrets = {secret for address in addresses for secret in in_address(address)}
    secrets = {secret for secret in secrets if "{" not in secret}  # A gap, such as ${API_KEY}, is not itself a secret.
    # A provider's name may stand in its address, and is shown beside each of its rates.
    provider_names = {name.lower() for name in _ENTRY_NAME.findall(providers)}
    keep_masked(secret for secret in secrets if secret.lower() not in provider_names)

    for name in names_in_use(fields["providers"]):
        remember_secret(os.environ.get(name, "").strip())
    for secret in fields["stored_secrets"].values():
        remember_secret(secret.get_secret_value().strip())
    for dsn in fields["dsns"].values():
        keep_masked(in_connection_string(dsn.get_secret_value()))
    for name, value in fields.items():
        if isinstance(value, SecretStr):
            keep_masked(_in_field(name, value.get_secret_value()))


def _in_field(name: str, value: str) -> set[str]:
    if name.endswith("_urls"):  # Apprise's addresses keep their keys in any part, so each is masked whole.
        return set(split_addresses(value))
    return in_address(value) if name.endswith("_url") else in_setting(value)


def _addresses_in_environment(settings: type[BaseSettings]) -> Iterator[str]:
    """Yield the sources' addresses from the `BRP_*_URL` variables.

    An address that is a field of the settings is left out, because its type already says whether it is secret.
    """
    for name, value in os.environ.items():
        if re.fullmatch(r"BRP_\w+_URL", name) and name.removeprefix("BRP_").lower() not in settings.model_fields:
            yield value


def mapped_providers(path: Path | None) -> list[str] | None:
    """Name the providers in the mappings file, or give None if it is faulty. A load reports that fault itself."""
    try:
        return list(tomllib.loads(path.expanduser().read_text(encoding="utf-8-sig"))) if path else []
    except (OSError, ValueError):
        return None
