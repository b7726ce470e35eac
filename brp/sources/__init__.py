"""Gets rates from outside: publishers, mapped vendors, shares, buckets and the inbox.

Start at `planning`, which turns a request into jobs, and at `fetching`, which gets a job's bytes. `registry` lists the
sources. A vendor needs only a `mapping`, and a publisher with a layout of its own needs one module such as `ecb`.
"""
