"""Secrets, logins, pages and conditional requests, against a server on loopback."""

import gzip
import json
import os
from base64 import b64encode
from io import BytesIO
from urllib.parse import parse_qsl, quote
from uuid import uuid4
from zipfile import ZIP_DEFLATED, ZipFile

import boto3
import httpx
import pytest

from brp.changes.runs import _without_secrets
from brp.core.errors import PlatformError
from brp.sources import http
from tests.fixtures.vendor import KEY, reply, stored

pytestmark = pytest.mark.slow
URL = 'url = "URL/latest"\n'
WITH_KEY = URL + 'headers = { X-Key = "${ACME_KEY}" }\nquery = { k = "${ACME_KEY}" }\n'
OAUTH = 'auth = { type = "oauth2", token_url = "URL/token", client_id = "me", client_secret = "${ACME_KEY}"%s }\n'
BASIC = "Basic " + b64encode(f"me:{KEY}".encode()).decode()


def everything_stored(brp):
    files = brp.sql("SELECT content FROM market_raw.source_files")
    return f"{brp.sql('SELECT * FROM market_raw.runs')}{[bytes.fromhex(content) for (content,) in files]}"


@pytest.mark.parametrize(
    ("keys", "seen"),
    [
        (WITH_KEY, lambda r: (r.headers["X-Key"], r.query) == (KEY, {"k": KEY})),
        (
            'url = "URL/a?k=${ACME_KEY}&b=1,2"\nquery = { c = [1, 2] }',
            lambda r: r.query["k"] == KEY and r.path.endswith("b=1,2&c=1&c=2"),
        ),
        (
            URL + 'auth = { type = "basic", user = "me", password = "${ACME_KEY}" }',
            lambda r: r.headers["Authorization"] == BASIC,
        ),
        (
            URL + 'auth = { type = "bearer", token = "${ACME_KEY}" }',
            lambda r: r.headers["Authorization"] == f"Bearer {KEY}",
        ),
        (
            URL + 'body = { key = "${ACME_KEY}", n = [1] }',
            lambda r: (r.command, json.loads(r.body)) == ("POST", {"key": KEY, "n": [1]}),
        ),
        (URL + 'body = "<k>${ACME_KEY}</k>"', lambda r: r.body.decode() == f"<k>{KEY.replace('&', '&amp;')}</k>"),
        (URL + 'body = "key=${ACME_KEY}"', lambda r: parse_qsl(r.body.decode()) == [("key", KEY)]),
    ],
    ids=["header and query", "address", "basic", "bearer", "JSON", "XML", "form"],
)
def test_a_secret_reaches_the_vendor_whole_and_is_shown_nowhere(brp, web, acme, keys, seen):
    acme(keys)
    web.answers = [reply("NZD/USD", echo=KEY), (401, json.dumps({"message": f"The key {KEY} has expired"}))]
    good, bad = brp("ingest", "acme").succeeded(), brp("ingest", "acme").failed("SOURCE_REFUSED")
    assert seen(web.requests[0])
    assert "401 Unauthorized (The key *** has expired)" in bad.err
    assert "s3cr" not in f"{good}{bad}{everything_stored(brp)}"


def test_a_key_that_a_compressed_reply_echoes_is_not_stored(brp, web, acme):
    acme(WITH_KEY)
    web.answers = [gzip.compress(reply("NZD/USD", echo=KEY).encode())]
    brp("ingest", "acme").succeeded()
    assert '"echo": "***"' in everything_stored(brp)


def test_a_key_that_a_workbook_echoes_is_masked_and_any_other_workbook_is_kept_as_it_came(brp, web, acme):
    def workbook(text):
        with ZipFile(packed := BytesIO(), "w", ZIP_DEFLATED) as archive:
            archive.writestr("xl/workbook.xml", text)
        return packed.getvalue()

    acme(WITH_KEY)
    web.answers = [reply("NZD/USD")]
    brp("ingest", "acme").succeeded()
    assert ZipFile(BytesIO(_without_secrets(workbook(f"<t>{KEY}</t>")))).read("xl/workbook.xml") == b"<t>***</t>"
    assert _without_secrets(clean := workbook("<t>0.55</t>")) == clean

    def binary(text):
        return b"\xd0\xcf\x11\xe0" + b"\x01".join([text.encode(), *[text.encode("utf-16-le")] * 2])

    assert _without_secrets(binary(KEY)) == binary("*" * len(KEY))


def test_a_missing_secret_is_named_and_nothing_is_sent(brp, web, acme):
    acme(WITH_KEY)
    del os.environ["ACME_KEY"]
    assert "the secret ACME_KEY" in brp("ingest", "acme").failed("ENV_MISSING").err
    assert web.requests == []


def test_a_secret_may_be_named_like_a_setting(brp, web, acme):
    acme(WITH_KEY.replace("ACME_KEY", "BRP_ACME_KEY"))
    brp.set(acme_key=KEY)
    web.answers = [reply("NZD/USD")]
    brp("ingest", "acme").succeeded()


def test_secrets_come_from_ssm_and_secrets_manager(brp, web, acme, aws):
    name, own = uuid4().hex, "/bank/uat/risk-platform/settings/VENDOR_TOKEN"
    ssm = boto3.client("ssm")
    ssm.put_parameter(Name=f"/vendors/{name}", Value="from-ssm", Type="SecureString")
    ssm.put_parameter(Name=own, Value="from-settings", Type="SecureString")
    boto3.client("secretsmanager").create_secret(Name=name, SecretString='{"key": "from-manager"}')
    acme(
        URL
        + f'query = {{ a = "${{ssm:/vendors/{name}}}", b = "${{secretsmanager:{name}#key}}", c = "${{VENDOR_TOKEN}}" }}'
    )
    brp.set(env="uat", now=None, warehouse="duckdb", provider_order="acme", alert_topic_arn="none")
    web.answers = [reply("NZD/USD", days=["2024-01-02"])]
    try:
        brp("ingest", "acme").succeeded()
    finally:
        ssm.delete_parameter(Name=own)
    assert web.requests[0].query == {"a": "from-ssm", "b": "from-manager", "c": "from-settings"}


@pytest.mark.parametrize("send_as", ["basic", "body"])
def test_oauth2_gets_one_token_and_replaces_it_when_it_is_refused(brp, web, acme, send_as):
    tokens = [json.dumps({"access_token": f"token-number-{n}", "expires_in": 3600}) for n in (1, 2)]
    web.answers = [
        tokens[0],
        reply("NZD/USD", next="/2"),
        (401, ""),
        tokens[1],
        reply("AUD/USD", echo="token-number-2"),
    ]
    acme(URL + 'next_page = "next"\n' + OAUTH % f', scope = "fx", send_as = "{send_as}"')
    brp("ingest", "acme").succeeded()
    form = dict(parse_qsl(web.requests[0].body.decode()))
    assert (form["grant_type"], form["scope"]) == ("client_credentials", "fx")
    assert form.get("client_secret") == KEY if send_as == "body" else web.requests[0].headers["Authorization"] == BASIC
    assert [web.requests[n].headers["Authorization"][-1] for n in (1, 2, 4)] == ["1", "1", "2"]
    assert "token-number" not in everything_stored(brp)


@pytest.mark.parametrize("way", ["redirect", "link", "next_page"])
def test_another_host_gets_no_secret(brp, web, other_web, acme, way):
    acme(WITH_KEY + 'next_page = "next"\nauth = { type = "bearer", token = "${ACME_KEY}" }')
    other_web.answers = [reply("AUD/USD")]

    def pointing_to(address):
        return {
            "redirect": (302, "", {"Location": address}),
            "link": (200, reply("NZD/USD"), {"Link": f'<{address}>; rel="next"'}),
            "next_page": reply("NZD/USD", next=address),
        }[way]

    web.answers = [pointing_to(f"{other_web.url}/2"), pointing_to(f"{other_web.url}/2?k={quote(KEY, safe='')}")]
    brp("ingest", "acme").succeeded()
    brp("ingest", "acme").failed("SOURCE_UNSAFE")
    (request,) = other_web.requests
    assert "s3cr" not in f"{request.path}{request.headers}"


def test_a_body_is_not_sent_on_to_another_host(brp, web, other_web, acme):
    acme(URL + 'body = { key = "${ACME_KEY}" }')
    web.answers = [(307, "", {"Location": other_web.url})]
    brp("ingest", "acme").failed("SOURCE_UNSAFE")
    assert other_web.requests == []


@pytest.mark.parametrize(
    "keys",
    [
        'url = "http://rates.invalid/"\nheaders = { X = "${ACME_KEY}" }',
        'url = "http://rates.invalid/"\nheaders = { Authorization = "Token typed-in" }',
        'url = "http://rates.invalid/?apikey=typed-in"',
        'url = "http://me:typed-in@rates.invalid/"',
        URL + OAUTH.replace("URL", "http://rates.invalid") % "",
    ],
)
def test_no_secret_goes_over_plain_http(brp, acme, monkeypatch, keys):
    monkeypatch.setattr(httpx, "Client", None)  # Nothing may be sent, nor any name looked up.
    acme(keys)
    brp("ingest", "acme").failed("SOURCE_UNSAFE")


def test_a_reply_cannot_lead_from_https_to_http():
    request = http.Request(httpx.URL("https://rates.invalid/"), headers={"X-Key": KEY})
    assert request.moved_to(httpx.URL("https://rates.invalid/2")).headers == {"X-Key": KEY}
    assert request.moved_to(httpx.URL("https://cdn.rates.invalid/")).headers == {}
    with pytest.raises(PlatformError, match="SOURCE_UNSAFE"):
        request.moved_to(httpx.URL("http://rates.invalid/"))


FIRST, SECOND = reply("NZD/USD"), reply("AUD/USD")
PAGINGS = {
    "Link": ("", [(200, FIRST, {"Link": '<?p=2>; rel="next"'}), SECOND], {"p": "2"}),
    "address": (
        'next_page = "to.on"',
        [reply("NZD/USD", to={"on": "/x?p=2"}), reply("AUD/USD", to={"on": None})],
        {"p": "2"},
    ),
    "cursor": ('next_cursor = "c"\npage_parameter = "p"', [reply("NZD/USD", c="a b"), SECOND], {"p": "a b"}),
    "number, to an empty page": ('page_parameter = "p"\nfirst_page = 0', [FIRST, SECOND, reply()], {"p": "2"}),
    "number, to a 404": ('page_parameter = "p"', [FIRST, SECOND, (404, "")], {"p": "3"}),
    "number, to a count": ('page_parameter = "p"', [reply("NZD/USD", pages=2), reply("AUD/USD", pages=2)], {"p": "2"}),
    "offset": ('offset_parameter = "p"', [reply("NZD/USD", total=2), reply("AUD/USD", total=2)], {"p": "1"}),
}


@pytest.mark.parametrize("paging", PAGINGS)
def test_pages_are_one_load(brp, web, acme, paging):
    keys, answers, last_query = PAGINGS[paging]
    acme(WITH_KEY + keys)
    web.answers = [answers[0], (429, "", {"Retry-After": 0}), *answers[1:]]
    brp("ingest", "acme").succeeded()
    assert (len(stored(brp)), len(brp.show("runs")), len(web.requests)) == (2, 1, len(answers) + 1)
    assert (web.requests[-1].query, web.requests[-1].headers["X-Key"]) == (last_query | {"k": KEY}, KEY)


@pytest.mark.parametrize(
    ("keys", "later", "code"),
    [
        ('next_page = "next"', (403, ""), "SOURCE_REFUSED"),
        ('next_page = "next"', SECOND[:-5], "FILE_DAMAGED"),
        ('next_page = "next"', '{"error": "Quota reached"}', "VENDOR_ERROR"),
        ('next_page = "next"', reply("NZD/USD", next="/2"), "PAGES_UNREAD"),
        ('next_page = "next"', reply("AUD/USD", total=3), "PAGES_UNREAD"),
        ('next_page = "next"\nmax_pages = 1', SECOND, "PAGES_UNREAD"),
        ('next_page = "nxet"', SECOND, "PAGES_UNREAD"),
        ("", SECOND, "PAGES_UNREAD"),
    ],
)
def test_without_all_its_pages_nothing_is_loaded(brp, web, acme, keys, later, code):
    acme(URL + keys)
    web.answers = [reply("NZD/USD", next="/2"), later]
    brp("ingest", "acme").failed(code)
    assert stored(brp) == []


@pytest.mark.parametrize(
    ("validator", "condition", "value"),
    [("ETag", "If-None-Match", '"v1"'), ("Last-Modified", "If-Modified-Since", "Mon, 01 Jan 2024 00:00:00 GMT")],
)
def test_an_unchanged_reply_costs_a_304_and_is_judged_afresh(
    brp, each_warehouse, web, acme, validator, condition, value
):
    acme()
    brp.set(currencies="NZD,USD")
    web.answers = [
        lambda r: (304, "") if r.headers[condition] == value else (200, reply("NZD/USD", "AUD/USD"), {validator: value})
    ]
    assert "1 stored, 1 rejected" in brp("ingest", "acme").succeeded().out
    brp.set(currencies=None)
    assert "1 stored, 1 unchanged" in brp("ingest", "acme").succeeded().out
    brp("ingest", "acme", "--refetch").succeeded()
    assert [request.headers[condition] for request in web.requests] == [None, value, None]


def test_new_objects_under_a_prefix_are_loaded_once_each(brp, acme, aws):
    s3, bucket = boto3.client("s3", region_name="us-east-1"), uuid4().hex
    s3.create_bucket(Bucket=bucket)
    files = {
        "fx/a.json": FIRST,
        "fx/b.json": "{",
        "fx/c.json.part": "{",
        "fx/d.gz": gzip.compress(SECOND.encode()),
        "e": "{",
    }
    for key, body in files.items():
        s3.put_object(Bucket=bucket, Key=key, Body=body)
    acme(f'url = "s3://{bucket}/fx/"')
    assert f"s3://{bucket}/fx/b.json" in brp("ingest", "acme").failed("FILE_DAMAGED").err
    assert "No new file" in brp("ingest", "acme").succeeded().out
    s3.put_object(Bucket=bucket, Key="fx/b.json", Body=reply("EUR/USD"))
    assert brp("ingest", "acme").succeeded().out.count("Loaded") == 1
    assert len(stored(brp)) == 3
