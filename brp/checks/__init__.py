"""Decides whether a rate is believable. Whatever it needs from the warehouse is handed to it.

Start at `screening.screen_rows`. A rate is held if it is past its limit (`jumps`), or is within it but surprising
(`surprise`). `sizes` judges a rate that has nothing to be compared with, `consistency` the figures within a row, and
`served` the crosses and curves that a load would change. `witnesses` releases holds, and `repeats` finds frozen feeds.
"""
