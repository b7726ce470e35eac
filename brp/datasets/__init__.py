"""Says what each dataset is, and what makes one of its rows good.

Start at `catalogue`, which declares every dataset. `normalise` applies the rules in `row_rules`, `fx_rules` and
`dated_rules`, and `cadence` says when a rate goes stale.
"""
