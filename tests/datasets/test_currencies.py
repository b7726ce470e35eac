import pytest

from brp.sources.mapping import read_mappings
from brp.sources.ore import ORE
from brp.sources.request import LoadRequest
from tests.fixtures.files import rates, read, resolve


def mapped(content, entry="", dataset="fx_spot"):
    mappings = read_mappings(f"[vendor]\ndataset = '{dataset}'\n{entry}")
    (batch,) = read(resolve(LoadRequest(source="vendor"), mappings), content)
    return batch


@pytest.mark.parametrize("pair", ["EUR/ATS", "DEM/USD", "NZD/HRK", "nzd/vef"])
def test_a_currency_withdrawn_years_before_is_rejected(pair):
    spot = mapped(f"pair,date,rate\n{pair},2026-11-20,13.76\n")
    forward = mapped(f"pair,date,tenor,points,pip_size\n{pair},2026-11-20,1M,5,0.01\n", dataset="fx_forward")
    for batch in (spot, forward):
        ((code, reason),) = batch.rejects.select("error_code", "reason").rows()
        assert code == "PROVIDER_UNSUPPORTED_CCY"
        assert reason.endswith("was withdrawn more than 2 years before 2026-11-20")


@pytest.mark.parametrize(
    ("currency", "day"),
    [
        ("ATS", "1998-11-20"),
        ("ATS", "2004-02-27"),
        *((code, "2026-11-20") for code in ["BGN", "CNH", "XDR", "XAU", "XAG", "XPF", "CLF", "SVC", "EUR", "GBP"]),
    ],
)
def test_history_a_recent_withdrawal_and_currencies_of_no_country_load(currency, day):
    assert rates(mapped(f"pair,date,rate\nUSD/{currency},{day},2.5\n")) == {f"USD/{currency} {day}": "2.5"}


@pytest.mark.parametrize("minor", ["GBp", "GBX", "gbx", "ZAc", "ZAC", "ILA", "ILs", "USc", "USd", "NZc", "EUr"])
@pytest.mark.parametrize(
    ("content", "entry"),
    [
        ("base,quote,date,rate\nAUD,{},2026-11-20,43.5", ""),
        ("base,quote,date,rate\n{},AUD,2026-11-20,43.5", ""),
        ("pair,date,rate\nAUD{},2026-11-20,43.5", ""),
        ("pair,date,rate\n{}/AUD,2026-11-20,43.5", ""),
        ("pair,date,rate\nAUD{}=X,2026-11-20,43.5", "pair_format = '{base}{quote}=X'"),
        ("pair,date,rate\nAUD/{},2026-11-20,43.5", "aliases = { GBP = 'GBP', GBX = 'GBP' }"),
        ("date,{}\n2026-11-20,43.5", "across = 'quote_currency'\nconstants = { base_currency = 'AUD' }"),
        ("date,AUD/{}\n2026-11-20,43.5", "across = 'pair'"),
    ],
)
def test_a_minor_unit_is_never_taken_for_its_currency(minor, content, entry):
    batch = mapped(content.format(minor), entry)
    assert batch.rows.is_empty()
    assert batch.rejects["reason"].item().startswith(f"'{minor}' stands for a minor unit")


@pytest.mark.parametrize("pounds", ["GBP", "gbp", "Gbp"])
def test_pounds_in_any_ordinary_letter_case_are_pounds(pounds):
    assert rates(mapped(f"base,quote,date,rate\nNZD,{pounds},2026-11-20,0.435")) == {"NZD/GBP 2026-11-20": "0.435"}


def test_pence_are_rejected_in_ore_s_lines_too():
    lines = ["FX/RATE/NZD/GBp 43.5", "fx/rate/nzd/usd 0.55", "FXFWD/RATE/NZD/GBp/1M 3"]
    spot, forward = read(ORE, "".join(f"2026-11-20 {line}\n" for line in lines))
    assert rates(spot) == {"NZD/USD 2026-11-20": "0.55"}
    assert (spot.rejects.height, forward.rejects.height) == (1, 1)
