"""Schedules and automations, and the commands that run, deploy and check them."""
