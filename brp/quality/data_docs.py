"""Publishes the monitor's Data Docs to S3, and reads them from there or from this machine."""

from hashlib import md5
from mimetypes import guess_type

from brp.core import locks
from brp.core.aws import Aws, named_failures
from brp.core.errors import Code
from brp.core.settings import Settings

INDEX = "index.html"


def publish(settings: Settings, aws: Aws) -> str:
    """Make the bucket's copy equal to this machine's, and give the address of its first page."""
    (bucket, prefix), folder, client = _place(settings), settings.data_docs, aws.client("s3")
    with locks.exclusive(folder), named_failures(Code.DATA_DOCS_FAILED, about=bucket):
        pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        earlier = {each["Key"]: each["ETag"].strip('"') for page in pages for each in page.get("Contents", [])}
        # The index goes last, and old pages after it, so that it never links to a page that is not there.
        for file in sorted((each for each in folder.rglob("*") if each.is_file()), key=lambda each: each.name == INDEX):
            key, body = prefix + file.relative_to(folder).as_posix(), file.read_bytes()
            if earlier.pop(key, None) != md5(body, usedforsecurity=False).hexdigest():
                client.put_object(Bucket=bucket, Key=key, Body=body, ContentType=media_type(key))
        for key in earlier:
            client.delete_object(Bucket=bucket, Key=key)
    return f"s3://{bucket}/{prefix}{INDEX}"


def exist(settings: Settings) -> bool:
    return bool(settings.data_docs_bucket) or (settings.data_docs / INDEX).exists()


def read(settings: Settings, aws: Aws, path: str) -> bytes | None:
    """Read one file of the Data Docs, or give None if they have no such file."""
    if {"", ".", ".."} & set(path.split("/")) or not path.isprintable():
        return None
    if not settings.data_docs_bucket:
        return file.read_bytes() if (file := settings.data_docs / path).is_file() else None
    (bucket, prefix), client = _place(settings), aws.client("s3")
    with named_failures(Code.DATA_DOCS_FAILED, about=bucket):
        try:
            return bytes(client.get_object(Bucket=bucket, Key=prefix + path)["Body"].read())
        except client.exceptions.NoSuchKey:
            return None


def media_type(path: str) -> str:
    return guess_type(path)[0] or "application/octet-stream"


def _place(settings: Settings) -> tuple[str, str]:
    """Give the bucket and the prefix. The prefix is the platform's own, since anything else under it is deleted."""
    bucket, _, prefix = f"{settings.data_docs_bucket}/{settings.env}/data_docs/".partition("/")
    return bucket, prefix
