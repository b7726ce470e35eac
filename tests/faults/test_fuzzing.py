"""Whatever the bytes, each reader gives rows or a named error."""

import os
import random
import re
from contextlib import suppress
from datetime import date

import pytest

from brp.core.errors import PlatformError
from brp.sources.request import LoadRequest
from tests.fixtures.files import MONDAY, as_csv, ecb_xml, rba_fx, rbnz_b2, read, resolve, workbook, zipped
from tests.fixtures.nzfma import fixing

ROUNDS = int(os.environ.get("TEST_FUZZ_ROUNDS", "40"))
SAMPLES = {
    "ecb csv": MONDAY,
    "ecb xml": ecb_xml({"2026-11-20": {"USD": 1.1, "NZD": 2}}),
    "ecb zip": zipped(a=MONDAY),
    "rba csv": as_csv(rba_fx()),
    "rba xlsx": workbook(Data=rba_fx()),
    "rbnz xlsx": rbnz_b2(["INM.DP1.N", "INM.DS02.NZZC"], [date(2025, 7, 24), 3.25, 3.15]),
    "bis csv": "FREQ,REF_AREA,VALUE,UNIT,2023-Q2,2023-Q3\nQ,NZ,N,628,230,233.1\n",
    "ore txt": "20250210 FX/RATE/AUD/USD 0.628\n20250210 FXFWD/RATE/AUD/USD/3M 3.77\n"
    "20250210 IR_SWAP/RATE/AUD/2D/6M/10Y 0.043\n",
    "nzfma json": fixing("2021-11-15"),
    "table fx_spot": "pair;bid;ask;date;time;unit\nJPY/NZD;1,14;1,16;20/11/2026;09:30+13:00;100\n",
    "table fx_forward": "pair,tenor,date,points,pip_size\nNZDUSD,3M,2026-11-20,-3.5,0.0001\nNZDUSD,ON,2026-11-20,1,\n",
    "table swap_curve": "jurisdiction,tenor,date,rate,unit\nNZ,2Y,20 Nov 2026,3.2%,\nNZ,18M,20 Nov 2026,310,bp\n",
    "table ois_curve": "curve_name,tenor_months,date,rate\nAUD OIS,3,2026-11-20,4\n",
    "table benchmark_rates": "rate_name,tenor,date,rate\nBKBM,3M,2026-11-20,2.5\nRBNZ_OCR,,2026-11-20,2.25\n",
    "table property_indices": "country,suburb,quarter,index\nNZ,Ponsonby,2026-Q2,100\n",
}
TOKENS = [
    "",
    " ",
    "0",
    "-1",
    "1e999",
    "9" * 40,
    "NaN",
    "inf",
    "null",
    "[]",
    "{}",
    '"',
    "\0",
    "\n",
    ",",
    "\u0661",
    "\u00b2",
    "\U0001f4a5",
]
TOKENS += [
    "0000-00-00",
    "9999-12-31",
    "1900-01-01",
    "2026-09-27T02:30",
    "24:61",
    "+99:99",
    "0Y",
    "999Y",
    "Date",
    "{0}",
    "(",
    "%",
]


def mutated(chance, sample):
    if isinstance(sample, bytes) or chance.random() < 0.3:
        data = bytearray(sample if isinstance(sample, bytes) else sample.encode())
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(data) + 1)
            data[at : at + chance.choice([0, 1, 1, 8, len(data)])] = chance.randbytes(chance.randint(0, 3))
        return bytes(data)
    parts = re.split(r"""([,;\n"'/ ])""", sample)
    for _ in range(chance.randint(1, 3)):
        parts[chance.randrange(len(parts))] = chance.choice([*TOKENS, *parts, sample])
    return "".join(parts)


def source_of(name):
    source, kind = name.split()
    options = {"dataset": kind, "provider": "desk", "files": ["any"]} if source == "table" else {}
    return resolve(LoadRequest(source=source, **options), {})


def survives(source, content):
    try:
        with suppress(PlatformError):
            read(source, content)
    except BaseException as error:
        error.add_note(f"on {content[:400]!r}")
        raise
    return True


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLES)
def test_a_mutated_file_gives_rows_or_a_named_error(name):
    source, chance = source_of(name), random.Random(name)
    assert any(batch.rows.height for batch in read(source, SAMPLES[name]))
    assert all(survives(source, mutated(chance, SAMPLES[name])) for _ in range(ROUNDS))


def test_so_does_a_sound_workbook_with_any_cells():
    source, chance = source_of("rba xlsx"), random.Random(1)
    for _ in range(ROUNDS):
        rows = rba_fx()
        for row in chance.sample([row for row in rows if row], 2):
            row[chance.randrange(len(row))] = chance.choice(
                [*TOKENS, True, 1e300, -1.5, date(2026, 1, 1), (1e9, "d/m/yy"), (0.5, "0%")]
            )
        assert survives(source, workbook(Data=rows))
