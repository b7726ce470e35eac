"""The platform's own Prefect events, which this module names without importing Prefect."""

from brp.datasets.catalogue import BENCHMARK_RATES
from brp.delivery.credit import SWAP_RATES
from brp.delivery.declared import MIRRORS

DATA_CHANGED = "brp.dataset.changed"
"""A dataset has changed, and something else must start its write-back."""
DATA_LOADED = "brp.dataset.loaded"
"""A dataset has changed, and the run that loaded it is about to write it back."""
WRITE_BACK_ENDED = "brp.dataset.write-back-ended"
"""The write-back that followed either of those has ended, well or badly, so no automation need start another."""
ALERT_RAISED = "brp.alert.raised"
ALERTS = "alerts"
"""This is the subject of ALERT_RAISED. The events above it are about a dataset."""
BKBM = "bkbm"
BKBM_DAY = {outcome: f"brp.bkbm.{outcome.replace('_', '-')}" for outcome in ("published", "carried_forward", "failed")}
"""One of these says what became of a business day's fixing."""
BKBM_CHECKED = "brp.bkbm.checked"
"""The days without a published BKBM have been counted."""
BKBM_ALARM = {"brp.bkbm.alarm": "true"}
"""An event about BKBM has this label if it is of the second business day without a fixing, or of a later one."""


def resource(env: str, subject: str) -> dict[str, str]:
    return {"prefect.resource.id": f"brp.{env}.{subject}"}


def write_back_flows(has_swap_grid: bool) -> dict[str, str]:
    """Name the flow that writes each dataset back, with FX first. Benchmarks are the short end of the swap grid."""
    flows = {mirror.dataset: flow for flow, mirror in MIRRORS.items()}
    return flows | ({BENCHMARK_RATES.name: SWAP_RATES.name} if has_swap_grid else {})
