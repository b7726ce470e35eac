"""Proposes a mapping from a saved reply, for `brp map`. Where it has a doubt, it says so and does not choose.

Start at `proposal.propose`. `survey` finds the file's tables and what each column holds, `dates` picks the column that
dates the rates, and `fitting` tells their direction and units by the currencies' usual sizes.
"""
