"""Schedules and automations, and `brp up`, which runs them on this machine."""
