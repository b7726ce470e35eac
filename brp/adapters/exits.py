"""How a command ends: 0 done, 1 failed, 2 wrong usage."""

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
    """Print a failure's code, cause and remedy, with no traceback. A closed output pipe is not a failure."""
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
