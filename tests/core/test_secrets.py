import json
from urllib.parse import quote

import pytest

from brp.core.secrets import Mask, in_address, in_connection_string


@pytest.mark.parametrize(
    ("address", "secrets"),
    [
        ("/latest?base=NZD&apikey=plainword&start=2026-11-20", {"plainword"}),
        ("/latest?access_key=a%2Fb%2Bc%3Dd", {"a/b+c=d"}),
        ("/latest?k=9f8e7d6c&interval=intraday&from=2026-11-20T00:00:00Z&limit=1000", set()),
        ("/v6/4f1c2a9be07d55aa31c8/latest/NZD", set()),
        ("/4f1c2a9b-e07d-45aa-b1c8-123456789012/rates.json", set()),
        ("/stats/eurofxref/eurofxref-hist-90d.xml?series_id=FIRMMBAB90D&symbols=USD,AUD", set()),
        ("/statistics/2026-11-20/f11.1-data.csv", set()),
    ],
)
def test_an_address_s_keys_are_told_by_their_names_and_not_by_their_shapes(address, secrets):
    assert in_address(f"https://rates.example.com{address}") == secrets


def test_credentials_in_an_address_are_secrets_as_a_header_has_them_too():
    assert in_address("https://desk:p%40ssword@example.com/") == {"p@ssword", "ZGVzazpwQHNzd29yZA=="}
    assert "mytoken" in in_address("https://mytoken@example.com/")


@pytest.mark.parametrize(
    ("dsn", "secrets"),
    [
        ("postgresql://bank:p%40ss-word@db:5432/payments", {"p@ss-word"}),
        ("postgresql://?host=db&password=p%40ss-word&dbname=payments", {"p@ss-word"}),
        (r"host=db password='it\'s mine' user=bank", {"it's mine"}),
        ("postgresql://payments:payments@db/payments", set()),
        ("embedded", set()),
    ],
)
def test_a_connection_string_s_secret_is_its_password(dsn, secrets):
    assert in_connection_string(dsn) == secrets


@pytest.mark.parametrize(
    "spell",
    [
        str,
        str.upper,
        lambda key: quote(key, safe=""),
        lambda key: quote(quote(key, safe=""), safe=""),
        lambda key: json.dumps(key)[1:-1].replace("/", r"\/"),
        lambda key: key.replace("+", " "),
    ],
)
def test_a_secret_is_masked_however_it_is_encoded(spell):
    key = "aB3/xY+9z=é7"
    assert Mask([key]).apply(f"bad:{spell(key)}!") == "bad:***!"


def test_a_secret_that_could_be_data_is_masked_only_in_an_address():
    mask = Mask(["5448", "0.5448", "NZD", "1234567890", "stale_"])
    row = "NZD,USD,0.5448,5448,0.1234567890,1234567890.5,stale_after"
    assert mask.apply(row) == row
    assert (
        mask.apply("http://u:5448@h/?base=NZD&apikey=5448&n=2 1234567890")
        == "http://u:***@h/?base=NZD&apikey=***&n=2 ***"
    )
