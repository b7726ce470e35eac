"""Load any source into the warehouse.

fetch -> normalise -> validate -> store
"""

from prefect import flow

from blocks.exits import exiting
from domain.errors import UsageError
from domain.sources.registry import LoadRequest
from flows.support import engine
from flows.support.arguments import parse_loads
from flows.support.pipelines import load
from flows.support.summary import summarised
from tasks.setup import connect, plan_loads


@flow(name="ingest", persist_result=False)
def ingest(sources: list[LoadRequest]) -> None:
    """Load sources into the warehouse.

    Args:
        sources: What to load.
    """
    with summarised() as summary:
        platform = connect()
        for source, file in plan_loads(platform, sources):
            load(platform, summary, source, file)


if __name__ == "__main__":
    with exiting():
        requests = parse_loads("ingest", "Load sources into the warehouse.")
        if not plan_loads(connect(), requests):
            raise UsageError("name a --source")
        engine.run(ingest, sources=requests)
