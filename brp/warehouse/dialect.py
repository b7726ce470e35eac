"""Splits, translates and rewrites SQL, with sqlglot. It is slow to import, so import this only when it is needed."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from functools import cache
from itertools import groupby, pairwise

import sqlglot
from sqlglot import TokenType, exp

_DUCKDB_CLOCK = "COALESCE(CAST(getvariable('now') AS TIMESTAMPTZ), CURRENT_TIMESTAMP)"
"""This replaces CURRENT_TIMESTAMP in DuckDB's views, so that they follow BRP_NOW."""


def split(script: str) -> list[str]:
    """Split a script into its statements, each as it was written."""
    runs = groupby(sqlglot.tokenize(script, read="snowflake"), lambda token: token.token_type is TokenType.SEMICOLON)
    statements = (list(tokens) for is_separator, tokens in runs if not is_separator)
    return [script[tokens[0].start : tokens[-1].end + 1] for tokens in statements]


@cache
def created_table(statement: str) -> str | None:
    """Name the table that a statement creates, if it creates one."""
    tree = _parse(statement)
    table = tree.find(exp.Table) if isinstance(tree, exp.Create) and tree.kind == "TABLE" else None
    return _qualified_name(table) if table else None


@cache
def in_duckdb(snowflake_sql: str) -> str:
    return _with_clock(_parse(snowflake_sql), sqlglot.parse_one(_DUCKDB_CLOCK, read="duckdb")).sql(
        "duckdb", comments=False
    )


@cache
def with_placeholders(sql: str) -> tuple[str, list[str]]:
    """Put `?` in place of each `$name`, as Snowflake's driver needs, and list the names in order."""
    parts, names, position = [], [], 0
    for sign, name in pairwise(sqlglot.tokenize(sql, read="snowflake")):
        if sign.token_type is TokenType.PARAMETER and sign.text == "$":
            parts += [sql[position : sign.start], "?"]
            names.append(sql[name.start : name.end + 1])
            position = name.end + 1
    return "".join([*parts, sql[position:]]), names


def as_it_stood(
    sql: str, moment: datetime, views: Mapping[str, str], stamped: Collection[str], known_by: str, dialect: str
) -> str:
    """Rewrite a query so that it reads only the rows that were known at a moment.

    Each view beneath it is spelled out as a common table expression, and so is each `stamped` table, as the query
    `known_by` with its `{table}` and `{then}` filled in. Other tables are only reached through the stamped ones.
    """
    then, spelled_out = f"CAST('{moment.astimezone(UTC).isoformat()}' AS TIMESTAMP_LTZ)", dict[str, exp.Expr]()

    def spell_out(tree: exp.Expr) -> exp.Expr:
        for table in list(tree.find_all(exp.Table)):
            name = _qualified_name(table)
            if table.name not in spelled_out and name in views:
                spelled_out[table.name] = spell_out(_with_clock(_parse(views[name]), _parse(then)))
            elif table.name not in spelled_out and name in stamped:
                spelled_out[table.name] = _parse(known_by.format(table=name, then=then))
            if name in views or name in stamped:
                table.set("db", None)
        return tree

    tree = spell_out(_parse(sql))
    assert isinstance(tree, exp.Query)
    tables = [exp.CTE(this=body, alias=exp.TableAlias(this=exp.to_identifier(n))) for n, body in spelled_out.items()]
    tree.set("with_", exp.With(expressions=[*tables, *tree.ctes]))
    return tree.sql(dialect, comments=False)


def _parse(sql: str) -> exp.Expr:
    return sqlglot.parse_one(sql, read="snowflake")


def _with_clock(tree: exp.Expr, clock: exp.Expr) -> exp.Expr:
    for now in list(tree.find_all(exp.CurrentTimestamp)):
        now.replace(clock.copy())
    return tree


def _qualified_name(table: exp.Table) -> str:
    return f"{table.db}.{table.name}"
