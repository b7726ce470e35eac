"""Schedules and automations, and `brp up`, which runs them on this machine."""

from blocks import process

process.prepare_for_prefect()
