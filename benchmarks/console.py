"""Times each page of the console on a year of 100 pairs every five minutes, with daily curves and a hold."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from datetime import datetime, timedelta
from io import StringIO
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

import httpx

from benchmarks import aged_home, sized
from benchmarks.inputs import hundred_currencies
from brp.bootstrap import bootstrap
from cli.app import app

_REPEATS, _PEOPLE = sized(3, 1), sized(5, 1)
_PAUSES = {"five_reading": sized(3, 0), "five_with_no_pause": 0}


def measure() -> dict[str, float]:
    with TemporaryDirectory() as folder:
        return time_pages(build(Path(folder, "home")))


def build(home: Path) -> dict[str, str]:
    """Fill a home, and give the address of each page."""
    with redirect_stdout(StringIO()):
        now = aged_home.build(home, weeks=sized(52, 1)) + aged_home.CYCLE
        aged_home.enter(home, now)
        days = [day for back in range(1, 365) if (day := now.date() - timedelta(days=back)).weekday() < 5]
        usual = hundred_currencies()["NZD"]
        _load(home, "fx_spot", "pair,mid,date", [f"USDNZD,{usual},{day}" for day in days])
        swaps = [f"NZ,{years}Y,{day},{3 + years / 10}" for day in days for years in range(1, 11)]
        _load(home, "swap_curve", "jurisdiction,tenor,rate_date,rate", swaps)
        (file := home / "slip.csv").write_text(f"pair,mid,time\nUSDNZD,{10 * usual},{now.isoformat()}\n")
        app(["ingest", "vendor", str(file)], standalone_mode=False)
    with bootstrap().warehouse.reading() as session:
        hold_id = session.value("SELECT id FROM market.v_holds")
    return _pages(hold_id, now)


def time_pages(pages: dict[str, str]) -> dict[str, float]:
    """Give each page's median seconds, not counting its first request, and the slowest when a team browses."""
    command = [sys.executable, "-c", "from cli.app import main; main()", "console", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as console:
        try:
            assert console.stdout
            address = httpx.URL(console.stdout.readline().split()[-1])
            urls = {name: address.join(page).copy_merge_params(address.params) for name, page in pages.items()}
            times = [{name: _seconds(url) for name, url in urls.items()} for _ in range(1 + _REPEATS)]
            shared = {name: _browse_together(list(urls.values()), pause) for name, pause in _PAUSES.items()}
        finally:
            console.terminate()
    figures = {f"console_{name}_s": median(each[name] for each in times[1:]) for name in pages}
    figures["console_slowest_s"] = max(figures.values())
    for name, seconds in shared.items():
        figures |= {f"console_{name}_median_s": median(seconds), f"console_{name}_slowest_s": max(seconds)}
    return figures


def _browse_together(urls: list[httpx.URL], pause: float) -> list[float]:
    """Have each person open every page, in an order of their own, and read each for `pause` seconds on average."""

    def browse(person: int) -> list[float]:
        chance, seconds = Random(person), []
        for url in chance.sample(urls, len(urls)):
            time.sleep(chance.uniform(0, 2 * pause))
            seconds.append(_seconds(url))
        return seconds

    with ThreadPoolExecutor(_PEOPLE) as team:
        return [each for seconds in team.map(browse, range(_PEOPLE)) for each in seconds]


def _pages(hold_id: str, now: datetime) -> dict[str, str]:
    a_year = f"from={now.date() - timedelta(days=365)}"
    return {
        "attention": "/",
        "hold": f"/hold/{hold_id}",
        "decisions": "/decisions",
        "rates": "/rates",
        "rate": "/rate?name=NZD/USD",
        "rate_for_a_year": f"/rate?name=NZD/AUD&{a_year}",
        "rate_of_two_providers_for_a_year": f"/rate?name=NZD/USD&{a_year}",
        "rate_with_period": "/rate?name=NZD/USD&period=2026-Q3",
        "rate_as_of": f"/rate?name=NZD/USD&as_of={now.date() - timedelta(days=sized(86, 1))}T00:00Z",
        "download": f"/rate.csv?name=NZD/AUD&{a_year}",
        "curve": f"/rate?dataset=swaps&name=NZ+2Y&{a_year}",
        "lineage": "/lineage?name=NZD/USD",
        "feeds": "/feeds",
        "delivery": "/delivery/fx_spot",
        "load": "/load",
        "review": f"/review?action=release&id={hold_id}",
        "compare": f"/compare?name=NZD/USD&{a_year}",
        "month_end": "/month-end",
        "providers": "/providers",
        "day": "/report",
        "policy": "/policy",
    }


def _load(home: Path, dataset: str, header: str, rows: list[str]) -> None:
    (file := home / "table.csv").write_text("\n".join([header, *rows, ""]))
    app(["ingest", "table", str(file), "--dataset", dataset, "--provider", "desk"], standalone_mode=False)


def _seconds(url: httpx.URL) -> float:
    start = time.perf_counter()
    httpx.get(url, timeout=60, trust_env=False).raise_for_status()
    return time.perf_counter() - start
