"""Keeps a run's log in Prefect to what a person needs: what was done, and why it failed."""

import logging

from brp.adapters.masking import mask_log_record
from brp.domain.errors import PlatformError


def tidy() -> None:
    logging.getLogger("prefect.task_runs").addFilter(_is_news)
    for name in ("prefect.task_runs", "prefect.flow_runs"):
        logging.getLogger(name).addFilter(_without_traceback)
        logging.getLogger(name).addFilter(mask_log_record)


def _is_news(record: logging.LogRecord) -> bool:
    return record.msg != "Finished in state Completed()"


def _without_traceback(record: logging.LogRecord) -> bool:
    """A named failure gives its own cause and remedy. Prefect logs a flow's failure twice."""
    error = record.exc_info and record.exc_info[1]
    if not isinstance(error, PlatformError):
        return True
    is_repeat = str(record.msg).startswith("Engine execution exited")
    record.msg, record.args, record.exc_info = "%s", (str(error),), None
    return not is_repeat
