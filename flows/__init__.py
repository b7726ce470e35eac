"""One module for each flow. `flows.runtime` has what they share."""

from flows.runtime.environment import prepare_for_prefect

# A worker, and `python -m flows.NAME`, enter the platform by importing a flow.
prepare_for_prefect()
