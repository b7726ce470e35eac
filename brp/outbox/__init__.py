"""Keeps events and alerts until they have been delivered.

Start at `messages.send`. `alerts` has the text of each alert and says what counts as one incident, `publishers`
reaches EventBridge, and `recipients` reaches people.
"""
