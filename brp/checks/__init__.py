"""Decides whether a rate is believable. Nothing here reads or writes anything.

Start at `screening.screen_rows`. It judges each rate by its neighbours (`judging`), and then by what the load would
serve (`effects`). `limits` has how far a rate may move, and `witnesses` finds a provider that agrees with a held one.
"""
