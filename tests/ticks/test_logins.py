"""Logins that renew themselves. The catalog and its token server are stand-ins on loopback."""

import json
import time
from base64 import urlsafe_b64decode

from brp.bootstrap import read_settings
from brp.core.validation import would_expose_a_secret
from brp.ticks import kafka

NO_TABLE = (404, json.dumps({"error": {"message": "none", "type": "NoSuchTableException", "code": 404}}))


def rest_catalog(brp, web):
    web.answers.append(lambda request: '{"defaults": {}, "overrides": {}}' if "/config" in request.path else NO_TABLE)
    brp.set(iceberg_catalog="rest", iceberg_uri=web.url)


def test_an_oauth_token_is_renewed_when_it_expires(brp, web, other_web, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", web.url)
    rest_catalog(brp, web)
    other_web.answers.append(lambda _: json.dumps({"access_token": f"t{len(other_web.requests)}", "expires_in": 1}))
    brp.set(iceberg_client_id="brp", iceberg_client_secret="catalog-s3cret")
    brp("ticks", "stats").failed("ENV_MISSING")
    brp.set(iceberg_token_url=other_web.url, iceberg_scope="catalog")
    brp("ticks", "stats").succeeded()
    tokens = [request.headers["Authorization"] for request in web.requests]
    assert (tokens[:3], b"scope=catalog" in other_web.requests[0].body) == (
        ["Bearer t1", "Bearer t2", "Bearer t3"],
        True,
    )

    other_web.answers[:] = [(401, "")]
    assert "catalog-s3cret" not in brp("ticks", "stats").failed("ICEBERG_FAILED").err


def test_each_request_is_signed_with_sigv4(brp, web, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", web.url)
    monkeypatch.setenv("AWS_REGION", "ap-southeast-2")
    rest_catalog(brp, web)
    brp.set(iceberg_sigv4_service="s3tables")
    brp("ticks", "stats").succeeded()
    assert {"/ap-southeast-2/s3tables/aws4_request" in each.headers["Authorization"] for each in web.requests} == {True}


def test_the_msk_login_is_a_signed_token_that_says_when_it_expires(brp, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "ap-southeast-2")
    brp.set(kafka_bootstrap_servers="127.0.0.1:1", kafka_sasl_mechanism="AWS-MSK-IAM", kafka_tls="on")
    login = kafka._login(read_settings())
    token, expires_at = login["oauth_cb"](None)
    signed = urlsafe_b64decode(token + "===").decode()
    assert (login["security.protocol"], login["sasl.mechanism"]) == ("SASL_SSL", "OAUTHBEARER")
    assert "Action=kafka-cluster%3AConnect" in signed
    assert "X-Amz-Signature=" in signed
    assert 0 < expires_at - time.time() <= 900


def test_a_secret_may_go_only_over_https_or_to_this_machine():
    addresses = ("https://catalog.invalid", "http://127.0.0.1:1", "http://[::1]:1", "http://catalog.invalid")
    assert list(map(would_expose_a_secret, addresses)) == [False, False, False, True]
