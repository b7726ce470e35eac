"""`brp up`."""

import os
from typing import Annotated

import typer

from blocks import process


def up(port: Annotated[int, typer.Option(min=1, max=65535, help="The port of the server and its UI.")] = 4200) -> None:
    """Run a Prefect server on loopback, every flow on its schedule, and the automations, until Ctrl-C."""
    process.prepare()
    # Before Prefect is imported; the runs inherit them.
    os.environ |= {"PREFECT_API_URL": f"http://127.0.0.1:{port}/api", "BRP_HOME": str(process.home())}
    from deployments.up import up as run

    run(port)
