"""Remote catalogs: a lost reply, and environments that share one. Both catalogs are stand-ins on loopback."""

import json
from types import SimpleNamespace
from unittest.mock import patch

import boto3
import httpx
import pytest
from pyiceberg import exceptions
from pyiceberg.catalog import load_catalog
from pyiceberg.catalog.rest import CreateTableRequest
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.table import CommitTableRequest

from brp.bootstrap import read_settings
from brp.core.settings import Settings
from brp.ticks import lake, upkeep
from tests.ticks.samples import as_json, counts, fx, replay, rows, table


@pytest.fixture
def glue(brp, aws, web, monkeypatch, request):
    """Put a proxy before moto that enforces `VersionId`, and that loses as many replies to commits as it is told."""
    bucket, state = (
        request.node.name.lower().translate(str.maketrans("_[]", "--x"))[-60:].strip("-"),
        SimpleNamespace(to_lose=0),
    )
    boto3.client("s3").create_bucket(Bucket=bucket, CreateBucketConfiguration={"LocationConstraint": "ap-southeast-2"})

    def answer(sent):
        def ask(target, body):
            return httpx.post(
                aws, content=body, headers={**sent.headers, "X-Amz-Target": target, "Content-Length": str(len(body))}
            )

        target, body = sent.headers["X-Amz-Target"], json.loads(sent.body)
        if is_commit := target.endswith("UpdateTable"):
            name = json.dumps({"DatabaseName": body["DatabaseName"], "Name": body["TableInput"]["Name"]})
            if ask("AWSGlue.GetTable", name).json()["Table"]["VersionId"] != body["VersionId"]:
                return 400, {"__type": "ConcurrentModificationException", "Message": "the version has changed"}
        reply = ask(target, sent.body)
        if is_commit and state.to_lose:
            state.to_lose -= 1
            return None
        return reply.status_code, reply.content, {"X-Amzn-ErrorType": reply.headers.get("X-Amzn-ErrorType", "")}

    web.answers.append(answer)
    monkeypatch.setattr(
        lake, "load_catalog", lambda name, **given: load_catalog(name, **given | {"glue.endpoint": web.url})
    )
    brp.set(iceberg_catalog="glue", iceberg_warehouse=f"s3://{bucket}", iceberg_namespace=f"n{web.server_port}")
    return state


@pytest.fixture
def rest(brp, web, monkeypatch):
    """Serve a SQLite catalog by REST, behind a gateway that sends a commit again when it loses the reply."""
    catalog = load_catalog("behind", uri=f"sqlite:///{brp.folder}/rest.db", warehouse=f"file://{brp.folder}/rest")
    state = SimpleNamespace(to_lose=0)

    def served(sent):
        match sent.command, sent.path.partition("?")[0].split("/")[2:]:
            case _, ["config"]:
                return {"defaults": {}, "overrides": {}}
            case "POST", ["namespaces"]:
                catalog.create_namespace_if_not_exists(json.loads(sent.body)["namespace"][0])
                return sent.body
            case "POST", ["namespaces", namespace, "tables"]:
                new = CreateTableRequest(**{"location": None, **json.loads(sent.body)})
                found = catalog.create_table(
                    (namespace, new.name), new.table_schema, None, new.partition_spec, properties=new.properties
                )
            case "POST", ["namespaces", namespace, "tables", name]:
                commit = CommitTableRequest.model_validate_json(sent.body)
                for _ in range(1 + bool(state.to_lose)):
                    state.to_lose = 0
                    found = catalog.commit_table(
                        catalog.load_table((namespace, name)), commit.requirements, commit.updates
                    )
            case _, ["namespaces", namespace, "tables", name]:
                found = catalog.load_table((namespace, name))
        return {"metadata-location": found.metadata_location, "metadata": json.loads(found.metadata.model_dump_json())}

    def answer(sent):
        try:
            return served(sent)
        except (exceptions.NoSuchTableError, exceptions.CommitFailedException) as error:
            status = 404 if isinstance(error, exceptions.NoSuchTableError) else 409
            return status, {"error": {"message": str(error), "type": type(error).__name__, "code": status}}

    web.answers.append(answer)
    monkeypatch.setenv("AWS_ENDPOINT_URL", web.url)
    brp.set(iceberg_catalog="rest", iceberg_uri=web.url)
    return state


@pytest.mark.parametrize("catalog", ["rest", pytest.param("glue", marks=pytest.mark.slow)])
def test_a_commit_whose_reply_is_lost_harms_no_table(brp, request, catalog):
    replies = request.getfixturevalue(catalog)
    replay(brp, fx(3)).succeeded()
    replies.to_lose = 1
    assert "Stored 2 FX ticks" in replay(brp, fx(2), fx(1)).succeeded().out
    assert (replies.to_lose, rows().height) == (0, 3)
    replies.to_lose = 1
    upkeep.compact(table(), 2)
    assert (replies.to_lose, rows().height, len(list(table().scan().plan_files()))) == (0, 3, 1)


def test_a_table_serves_one_environment_and_an_older_one_goes_to_its_first_writer(brp, rest):
    def opened(env, create=False, **settings):
        with patch.object(Settings, "require"):
            return lake.open_tables(read_settings().model_copy(update={"env": env, **settings}), create=create)

    replay(brp, fx()).succeeded()
    for each in opened("local").values():
        each.transaction().remove_properties(lake.ENVIRONMENT).commit_transaction()
    assert counts(brp) == (1, 0, 0)
    brp("ticks", "replay", brp.file(as_json(fx())), "--dry-run").succeeded()
    opened("prod", create=True)
    for refused in (replay(brp, fx(2)), brp("ticks", "stats"), brp("ingest", "ticks"), brp.flow("tick_maintenance")):
        assert "market_data.fx_rates belongs to prod" in refused.failed("ENV_UNSAFE").err
    brp.set(iceberg_namespace="trial")
    replay(brp, fx(2), fx(3)).succeeded()
    assert (counts(brp)[0], opened("prod", iceberg_namespace=None)["fx_rates"].scan().count()) == (2, 1)


def test_each_environment_has_its_own_consumer_group(brp):
    groups = [read_settings().model_copy(update={"env": env}).consumer_group for env in ("prod", "dev")]
    assert groups == ["brp-ticks", "brp-ticks-dev"]


def test_a_table_of_s3_tables_is_not_listed():
    assert upkeep.remove_orphans(SimpleNamespace(io=PyArrowFileIO(), location=lambda: "s3://0a1b--table-s3")) == 0
