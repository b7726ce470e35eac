"""The accounts of this machine, as the warehouse names them."""

import os
import pwd


def this_account() -> str:
    return account(os.getuid())


def account(uid: int) -> str:
    """Name one of the operating system's accounts."""
    try:
        return f"os:{pwd.getpwuid(uid).pw_name}"
    except KeyError:
        return f"os:{uid}"
