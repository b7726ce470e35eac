"""One module for each flow. `flows.runtime` has what they share."""

import sys
from importlib import import_module

from brp.core.imports import lasting_imports
from brp.core.process import exiting
from flows.runtime.environment import prepare_for_prefect

# A worker, and `python -m flows.NAME`, enter the platform by importing a flow.
if sys.argv[:1] == ["-m"]:  # Python is looking for the module to run, which will need Prefect.
    with exiting(), lasting_imports():
        prepare_for_prefect()
        import_module("prefect.flow_engine")
else:
    prepare_for_prefect()
