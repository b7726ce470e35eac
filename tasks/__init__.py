"""Thin, retryable Prefect tasks: fetch, normalise, validate, store, upsert and emit."""

from blocks import process

process.prepare_for_prefect()
