"""Warehouses for the console to show."""

from tests.fixtures.files import FRIDAY, ecb_csv
from tests.fixtures.nzfma import fixing

HOSTILE = "<img src=x onerror=alert(1)>"
SLIP = ecb_csv("2026-11-23,1.0939,20.079,1.6532")


def with_fx_hold(brp):
    """The ECB's EUR/NZD is ten times too large. Give the hold's id."""
    brp("ingest", "ecb", brp.file(FRIDAY)).succeeded()
    brp("ingest", "ecb", brp.file(SLIP, "slip.csv")).succeeded()
    return brp.show("holds")[0]["id"]


def with_curve_hold(brp):
    brp.swaps("NZ,1Y,2026-11-20,3.1", "NZ,2Y,2026-11-20,3.2").succeeded()
    brp.swaps("NZ,1Y,2026-11-23,3.15", "NZ,2Y,2026-11-23,4.4").succeeded()
    return next(hold["id"] for hold in brp.show("holds") if hold["dataset"] == "swap_curve")


def with_everything(brp, nzfma):
    """There is some of every dataset, two holds, a rejected row, and hostile text. Give each page's path."""
    nzfma.ingest("2026-11-19", fixing("2026-11-19")).succeeded()
    nzfma.ingest("2026-11-23").succeeded()
    brp.set(now="2026-11-23T18:00:00Z")
    holds = with_fx_hold(brp), with_curve_hold(brp)
    brp.swaps("AU,1Y,2026-11-23,3.9", f"AU,2Y,2026-11-20,{HOSTILE}", provider=HOSTILE).succeeded()
    brp.indices("NZ,,,,2026-Q1,100", "NZ,,,,2026-Q2,101", f"NZ,{HOSTILE},,,2026-Q2,90").succeeded()
    brp.table("NZDUSD,3M,6.5,2026-11-23", header="pair,tenor,points,date", dataset="fx_forward").succeeded()
    brp("override", "NZD/JPY", "88", "--expires", "4h", "--reason", HOSTILE).succeeded()
    brp.flow("quality_monitor").succeeded()
    rates = ["fx_spot&name=NZD/USD", "swaps&name=AU 1Y", "benchmarks&name=BKBM 3M", "forwards&name=NZD/USD 3M"]
    rates += ["property&name=NZ", f"property&name=NZ {HOSTILE}"]
    return [
        *("/", "/decisions", "/rates", "/feeds", "/load", "/delivery/fx_spot", "/delivery/swap_curve"),
        *("/policy", "/month-end", "/providers", "/report", "/curve?dataset=swaps&name=NZ 1Y", "/compare?name=NZD/USD"),
        f"/review?action=release&id={holds[0]}",
        *(f"/hold/{id_}" for id_ in holds),
        *(f"/{page}?dataset={rate}" for rate in rates for page in ("rate", "lineage")),
    ]
