"""How a command ends: 0 done, 1 failed, 2 wrong usage."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper

from blocks.masking import masked, shown_traceback
from domain.errors import Code, named
from domain.rows import without_controls


@contextmanager
def exiting() -> Iterator[None]:
    """A failure prints its code, cause and remedy, with no traceback."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A provider's text must not stop a run in any locale.
    try:
        yield
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    except Exception as error:
        if os.environ.get("BRP_DEBUG"):
            print(shown_traceback(error), file=sys.stderr)
        failure = named(error)
        print(without_controls(masked(str(failure))), file=sys.stderr)
        raise SystemExit(2 if failure.code is Code.USAGE else 1) from None
