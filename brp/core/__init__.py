"""What every other package stands on: errors, settings, secrets, calendars and this process.

Start at `errors`, which names every failure and its remedy, and at `settings`, which declares every setting.
"""
