"""The form that Prefect's UI shows for a flow."""

from collections.abc import Sequence

from prefect import Flow
from prefect.utilities.callables import ParameterSchema

from brp.domain.datasets.catalogue import DATASETS

_FOR_AUTOMATIONS = ("trace_id", "failed_run_id", "silent_flow")


def form_of(flow: Flow[..., None], sources: Sequence[str]) -> ParameterSchema:
    """Leave out the parameters that only automations pass, and offer the sources and the datasets as choices."""
    form = flow.parameters.model_copy(deep=True)
    form.properties = {name: field for name, field in form.properties.items() if name not in _FOR_AUTOMATIONS}
    if request := (form.definitions or {}).get("LoadRequest"):
        request["properties"]["source"]["enum"] = list(sources)
        request["properties"]["dataset"]["anyOf"][0]["enum"] = list(DATASETS)
    return form
