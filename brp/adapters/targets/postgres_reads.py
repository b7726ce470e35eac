"""Finds what a query could do to Postgres in spite of a read-only transaction."""

from itertools import pairwise

import psycopg

from brp.domain.errors import Code, PlatformError

# Postgres marks as volatile every function with a side effect, such as pg_terminate_backend, and a few with none.
_VOLATILE = """
SELECT proname FROM pg_catalog.pg_proc
WHERE provolatile = 'v' AND lower(proname) = ANY(%s)
  AND proname !~ '^(random|clock_timestamp|timeofday|gen_random_uuid|system|bernoulli|pg_is_in_recovery|pg_.*_size)$'
"""


def refuse_side_effects(connection: psycopg.Connection, sql: str) -> None:
    """Refuse a query that calls a function which may change something."""
    import sqlglot  # Slow to import, and a write-back never needs it.

    try:
        tokens = sqlglot.tokenize(sql, read="postgres")
    except sqlglot.errors.TokenError as error:
        raise PlatformError(Code.QUERY_FAILED, "the query has a quotation or a comment that does not end") from error
    called = [name.text.lower() for name, after in pairwise(tokens) if after.token_type is sqlglot.TokenType.L_PAREN]
    if found := connection.execute(_VOLATILE, [called]).fetchone():
        raise PlatformError(Code.QUERY_FAILED, f"this command is read-only, and {found[0]}() may change something")
