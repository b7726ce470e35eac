"""AWS clients, through prefect-aws."""

import os
from typing import Any
from urllib.parse import urlsplit

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, ConnectionError, HTTPClientError
from prefect_aws import AwsCredentials

from blocks.loopback import require_loopback
from domain.errors import Code, PlatformError, TransientError

# The task retries, with backoff; the client must not multiply its attempts.
_CONFIG = Config(connect_timeout=5, read_timeout=20, retries={"total_max_attempts": 1})
_SERVICE_IDS = {"events": "eventbridge"}
PASSING_FAULTS = {"InternalException", "InternalFailure", "Throttled", "Throttling", "ThrottlingException"}


def client(credentials: AwsCredentials, service: str, is_local: bool, region: str | None = None) -> Any:
    """A new client each time: the block's own are cached, and keep an assumed role's keys after they expire."""
    variable = f"AWS_ENDPOINT_URL_{_SERVICE_IDS.get(service, service).upper()}"
    endpoint = credentials.aws_client_parameters.endpoint_url
    endpoint = endpoint or os.environ.get(variable) or os.environ.get("AWS_ENDPOINT_URL") or None
    if is_local:
        require_loopback([urlsplit(endpoint or "").hostname], "AWS, with no loopback AWS_ENDPOINT_URL,")
    try:
        session = credentials.get_boto3_session()
        if not (region := region or session.region_name or os.environ.get("AWS_REGION")):
            raise PlatformError(Code.ENV_MISSING, "AWS needs AWS_DEFAULT_REGION")
        return session.client(service, region_name=region, endpoint_url=endpoint, config=_CONFIG)
    except (BotoCoreError, ClientError, ValueError) as error:
        raise PlatformError(Code.SETTING_INVALID, f"AWS's settings cannot be used ({error})") from error


def region_of(name: str) -> str | None:
    """The region in an ARN. A plain name has none."""
    return name.split(":")[3] if name.startswith("arn:") and name.count(":") > 4 else None


def failure(code: Code, error: BotoCoreError | ClientError) -> PlatformError:
    if isinstance(error, ClientError):
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        may_pass = status >= 500 or status == 429 or error.response["Error"].get("Code") in PASSING_FAULTS
    else:
        may_pass = isinstance(error, ConnectionError | HTTPClientError)
    return (TransientError if may_pass else PlatformError)(code, str(error))
