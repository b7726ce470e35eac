"""The monitor's Data Docs, published to S3 and opened from a console on another machine."""

import shutil
from uuid import uuid4

import boto3
import pytest

from tests.fixtures.files import MONDAY
from tests.fixtures.iam import only_allowing

pytestmark = pytest.mark.slow


def test_they_are_published_without_old_pages_and_open_apart_from_the_console(brp, aws, start_console):
    s3, bucket = boto3.client("s3"), uuid4().hex
    s3.create_bucket(Bucket=bucket, CreateBucketConfiguration={"LocationConstraint": "ap-southeast-2"})
    s3.put_object(Bucket=bucket, Key="quality/someone-else-s.txt", Body=b"kept")
    brp.set(data_docs_bucket=f"s3://{bucket}/quality/")
    brp.writeback("ecb", brp.file(MONDAY)).succeeded()
    for hour in (18, 19):
        brp.set(now=f"2026-11-23T{hour}:00Z")
        with only_allowing("data_docs"):
            assert f"s3://{bucket}/quality/local/data_docs/index.html" in brp.flow("quality_monitor").succeeded().out
    keys = [each["Key"] for each in s3.list_objects_v2(Bucket=bucket)["Contents"]]
    (results,) = (key.partition("data_docs/")[2] for key in keys if "/validations/" in key)
    assert "quality/someone-else-s.txt" in keys

    shutil.rmtree(brp.folder / "home/data_docs")
    console = start_console()
    link = console.get("/feeds").find("a", string="Data Docs")["href"]
    reply = console.client.get(link.replace("index.html", results))
    assert ("the two currencies differ" in reply.text, console.token in link) == (True, False)
    assert reply.headers["Content-Security-Policy"] == "sandbox allow-scripts"
    assert console.client.get(link.replace("index.html", "%2e%2e/%2e%2e/someone-else-s.txt")).status_code == 404
    assert console.client.get(console.url("/data-docs/wrong/index.html")).status_code == 403


def test_a_bucket_that_is_missing_costs_no_score(brp, aws):
    brp.set(data_docs_bucket="absent")
    brp.writeback("ecb", brp.file(MONDAY)).succeeded()
    brp.flow("quality_monitor").failed("DATA_DOCS_FAILED")
    brp("gate", "fx_spot").succeeded()
