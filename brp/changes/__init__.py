"""Makes every change to the warehouse's rates: loads, holds, overrides, retractions and the provider order.

Start at `loading`, which has a load's steps in order. `storing` applies the checks, `holds` has a hold's life, and
`approvals` says who must agree.
"""
