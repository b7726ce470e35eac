"""One module for each flow. `flows.support` has what they share."""

from blocks import process

process.prepare_for_prefect()
