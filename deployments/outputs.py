"""The SSM parameters that tell other systems where things are, under /bank/ENV/."""

from brp.adapters.settings import Settings
from brp.domain.delivery.dated import SWAP_RATES
from brp.domain.delivery.fx_rates import FX_RATES
from deployments.definition import deployment_name


def outputs(settings: Settings) -> dict[str, str]:
    env, cdn = settings.env, str(settings.merchant_cdn_url or "").rstrip("/")
    market = {
        "fx-spot-table": "MARKET.V_FX_SPOT_CURRENT",
        "fx-forward-table": "MARKET.V_FX_FORWARD_CURVE",
        "swap-curve-table": "MARKET.V_SWAP_CURVE",
        "ois-curve-table": "MARKET.V_OIS_CURVE",
        "benchmark-rates-table": "MARKET.V_BENCHMARK_RATES",
        "property-indices-view": "MARKET.V_PROPERTY_INDICES",
        "event-source-name": FX_RATES.event_source,
        "writeback-deployment": _deployment("fx_writeback", env),
        "swap-curve-writeback-deployment": _deployment("swap_writeback", env),
        "property-index-writeback-deployment": _deployment("property_writeback", env),
    }
    groups = {
        "risk-platform/market": market,
        "risk-platform/dq": {
            "quality-scores-view": "GOVERNANCE_META.V_QUALITY_SCORES",
            "open-breaks-view": "GOVERNANCE_META.V_OPEN_BREAKS",
            "daily-summary-table": "GOVERNANCE_META.DAILY_QUALITY_SUMMARY",
            "breach-alert-name": f"brp {env}: send a raised alert",
        },
        "risk-platform/categorisation": {
            "categorised-current-view": "RISK_CUSTOMER.V_CATEGORISED_CURRENT",
            "category-summary-view": "RISK_CUSTOMER.V_CATEGORY_SUMMARY_DAILY",
            "publisher-deployment": _deployment("categorise", env),
        },
        "risk-platform/merchant-assets": {"cdn-base-url": cdn, "s3-bucket": settings.merchant_bucket or ""},
        "risk/market-rates": {"swap-curve-mirror-table": SWAP_RATES.table},
    }
    return {
        f"/bank/{env}/{group}/{name}": value
        for group, named in groups.items()
        for name, value in named.items()
        if value
    }


def _deployment(flow: str, env: str) -> str:
    return f"{flow}/{deployment_name(env, flow)}"
