"""Makes AWS clients, and says what their failures mean. boto3 takes 0.12 s to import, so each function imports it."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from brp.core.errors import Code, PlatformError, TransientError
from brp.core.validation import require_loopback

# The task retries, with backoff; the client must not multiply its attempts.
_CONFIG = {"connect_timeout": 5, "read_timeout": 20, "retries": {"total_max_attempts": 1}}
_SERVICE_IDS = {"events": "eventbridge", "secretsmanager": "secrets_manager"}
_DENIALS = {"AccessDenied", "AccessDeniedException", "AuthorizationError"}
PASSING_FAULTS = {
    *("InternalException", "InternalFailure"),
    *("Throttled", "Throttling", "ThrottlingException", "TooManyUpdates"),
}


def _boto3_client(service: str, region: str, endpoint: str | None, config: Mapping[str, object]) -> Any:
    import boto3
    from botocore.config import Config

    return boto3.Session().client(service, region_name=region, endpoint_url=endpoint, config=Config(**config))


@dataclass(frozen=True)
class AwsLogin:
    """A login makes clients. This default one uses AWS's own variables, and a flow has one that is a Prefect block."""

    make_client: Callable[[str, str, str | None, Mapping[str, object]], Any] = _boto3_client
    """This takes the service, the region, the endpoint and botocore's options."""
    region: str | None = None
    endpoint_url: str | None = None


@dataclass(frozen=True)
class Aws:
    """This is one run's way to AWS."""

    is_local: bool
    find_login: Callable[[], AwsLogin] = AwsLogin

    def client(self, service: str, region: str | None = None) -> Any:
        """Make a client. In `local`, its endpoint must be on this machine."""
        import boto3
        from botocore.exceptions import BotoCoreError, ClientError

        login, variable = self.find_login(), f"AWS_ENDPOINT_URL_{_SERVICE_IDS.get(service, service).upper()}"
        endpoint = login.endpoint_url or os.environ.get(variable) or os.environ.get("AWS_ENDPOINT_URL") or None
        if self.is_local:
            require_loopback([urlsplit(endpoint or "").hostname], "AWS, with no loopback AWS_ENDPOINT_URL,")
        try:
            if not (region := region or login.region or boto3.Session().region_name or os.environ.get("AWS_REGION")):
                raise PlatformError(Code.ENV_MISSING, "AWS needs AWS_DEFAULT_REGION")
            return login.make_client(service, region, endpoint, _CONFIG)
        except (BotoCoreError, ClientError, ValueError) as error:
            raise PlatformError(Code.SETTING_INVALID, f"AWS's settings cannot be used ({error})") from error

    def reading_client(self, service: str) -> Any:
        """Make a client that only reads what a mapping names. Like a download, that is allowed in any environment."""
        return replace(self, is_local=False).client(service)


@contextmanager
def named_failures(code: Code, about: str = "") -> Iterator[None]:
    """Turn boto3's errors into platform errors with this code. Outages and throttling are transient."""
    from botocore.exceptions import BotoCoreError, ClientError, ConnectionError, HTTPClientError

    prefix = f"{about}: " if about else ""
    try:
        yield
    except ClientError as error:
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        may_pass = status >= 500 or status == 429 or error.response["Error"].get("Code") in PASSING_FAULTS
        raise (TransientError if may_pass else PlatformError)(code, f"{prefix}{error}") from error
    except BotoCoreError as error:
        may_pass = isinstance(error, ConnectionError | HTTPClientError)
        raise (TransientError if may_pass else PlatformError)(code, f"{prefix}{error}") from error


def unless_denied(call: Callable[[], Any]) -> Any:
    """Make a call that only checks something. Give None if this identity lacks the right to make it."""
    from botocore.exceptions import ClientError

    try:
        return call()
    except ClientError as error:
        if error.response["Error"].get("Code") not in _DENIALS:
            raise
        return None
