"""Scores each dataset, finds breaks, and says what needs a person's attention.

Start at `monitoring`, which looks for breaks, and at `scoring`, which decides whether consumers should halt.
"""
