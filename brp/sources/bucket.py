"""Files that a provider leaves under a prefix in S3. They are only read, never moved."""

import hashlib
from dataclasses import dataclass

from brp.core.aws import Aws, named_failures
from brp.core.errors import Code
from brp.core.text import printable
from brp.files.containers import check_bytes
from brp.sources.inbox import is_finished


@dataclass(frozen=True)
class StoredObject:
    bucket: str
    key: str
    etag: str
    size: int

    @property
    def origin(self) -> str:
        return printable(f"s3://{self.bucket}/{self.key}")

    def fingerprint(self, reading: str) -> str:
        """Identify this version of the object, and the way in which it is read."""
        return hashlib.sha256(repr((self.bucket, self.key, self.etag, reading)).encode()).hexdigest()


def objects_under(aws: Aws, prefix_url: str) -> list[StoredObject]:
    """List the files under an address such as `s3://bucket/rates/`, in the order in which they arrived."""
    bucket, _, prefix = prefix_url[len("s3://") :].partition("/")
    with named_failures(Code.SOURCE_REFUSED, about=prefix_url):
        pages = aws.reading_client("s3").get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        listed = sorted((each for page in pages for each in page.get("Contents", [])), key=lambda o: o["LastModified"])
    found = (StoredObject(bucket, each["Key"], each["ETag"], each["Size"]) for each in listed)
    return [each for each in found if each.size and is_finished(each.key.rpartition("/")[2])]


def read_object(aws: Aws, stored: StoredObject) -> bytes:
    check_bytes(stored.size)
    with named_failures(Code.SOURCE_REFUSED, about=stored.origin):
        reply = aws.reading_client("s3").get_object(Bucket=stored.bucket, Key=stored.key, IfMatch=stored.etag)
        return bytes(reply["Body"].read())
