"""Who is running this command. No option or variable can say."""

import os
import pwd

from blocks.settings import Settings
from blocks.warehouse.session import Session


def who(settings: Settings, session: Session) -> str:
    """A login through the browser is a person's. A key is a service's, so then it is the operating system's account."""
    if settings.uses_snowflake and settings.snowflake_personal:
        return f"snowflake:{session.value('SELECT CURRENT_USER()')}"
    return account(os.getuid())


def account(uid: int) -> str:
    """Name one of the operating system's accounts."""
    try:
        return f"os:{pwd.getpwuid(uid).pw_name}"
    except KeyError:
        return f"os:{uid}"
