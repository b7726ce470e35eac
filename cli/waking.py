"""Tells a Prefect server, if there is one, what a command has changed, so that its automations act at once."""

import logging
from collections.abc import Collection


def wake_prefect(datasets: Collection[str], has_alerts: bool = False) -> None:
    if not (datasets or has_alerts):
        return
    from flows.runtime.environment import may_have_server, prepare_for_prefect  # Importing `flows` makes a folder.

    prepare_for_prefect()
    if may_have_server():
        from tasks import prefect_events  # Slow to import.

        logging.getLogger("EventsWorker").setLevel(logging.ERROR)  # It warns if it is still sending at exit.
        prefect_events.wake_write_backs(datasets)
        if has_alerts:
            prefect_events.wake_alert_sender()
