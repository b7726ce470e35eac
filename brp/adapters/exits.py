"""Ends a command with its exit status: 0 if done, 1 if failed, 2 for wrong usage, and 130 if interrupted."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from brp.adapters.masking import masked, shown_traceback
from brp.adapters.streams import outlast_readers
from brp.domain.errors import Code, named
from brp.domain.rows import without_controls


@contextmanager
def exiting() -> Iterator[None]:
    """Turn a failure into its printed code, cause and remedy, and an exit status.

    The traceback is printed only if BRP_DEBUG is set. A closed output pipe is not a failure.
    """
    outlast_readers()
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
