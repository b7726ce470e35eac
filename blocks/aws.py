"""AWS clients, through prefect-aws."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, ConnectionError, HTTPClientError
from prefect_aws import AwsCredentials

from blocks.loopback import require_loopback
from blocks.saved import saved_block
from blocks.settings import Settings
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


def client_for(settings: Settings, service: str, outlet: str) -> Any:
    """For a bus or a topic, in the region of its ARN if it is one."""
    region = outlet.split(":")[3] if outlet.startswith("arn:") and outlet.count(":") > 4 else None
    return client(saved_block(AwsCredentials, settings, "aws") or AwsCredentials(), service, settings.is_local, region)


@contextmanager
def named_failures(code: Code) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        may_pass = status >= 500 or status == 429 or error.response["Error"].get("Code") in PASSING_FAULTS
        raise (TransientError if may_pass else PlatformError)(code, str(error)) from error
    except BotoCoreError as error:
        may_pass = isinstance(error, ConnectionError | HTTPClientError)
        raise (TransientError if may_pass else PlatformError)(code, str(error)) from error
