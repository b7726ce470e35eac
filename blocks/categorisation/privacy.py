"""Keeps customer data to its own role, and out of errors."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from blocks.extras import require_extra
from blocks.platform import Platform
from domain.errors import Code, PlatformError


@contextmanager
def with_customer_data(platform: Platform) -> Iterator[Platform]:
    """A library's own error may quote a value, so only its kind and its place get out."""
    require_extra("categorisation")
    settings = platform.settings
    if settings.uses_snowflake and not settings.snowflake_customer_role:
        raise PlatformError(Code.ENV_MISSING, "customer data on Snowflake needs BRP_SNOWFLAKE_CUSTOMER_ROLE")
    try:
        yield replace(
            platform, settings=settings.model_copy(update={"snowflake_role": settings.snowflake_customer_role})
        )
        return
    except PlatformError:
        raise
    except Exception as error:
        ours = [frame for frame in traceback.extract_tb(error.__traceback__) if "categorisation" in frame.filename]
        cause = f"{type(error).__name__} in {ours[-1].name}, line {ours[-1].lineno}"
    raise PlatformError(Code.INTERNAL_ERROR, cause, "This is a fault in the platform. Report it.") from None
