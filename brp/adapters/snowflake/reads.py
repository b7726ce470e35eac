"""Tells a Snowflake query that only reads from one that does more. Snowflake has no read-only transaction."""

import sqlglot
from sqlglot import TokenType, exp

_WRITING_NODES = (exp.DML, exp.DDL, exp.Drop, exp.Alter, exp.Command, exp.Into, exp.Lock)
_READING_TABLE_FUNCTIONS = {"RESULT_SCAN", "SPLIT_TO_TABLE", "STRTOK_SPLIT_TO_TABLE", "GENERATOR", "FLATTEN"}


def only_reads(sql: str) -> bool:
    """Say whether the text is one query that only reads. Raise sqlglot's error if it cannot be parsed."""
    statements = [statement for statement in sqlglot.parse(sql, read="snowflake") if statement]
    if len(statements) != 1 or not isinstance(statements[0], exp.Query):
        return False
    # To Snowflake, ->> starts another statement. sqlglot takes it for a JSON operator.
    if any(token.token_type is TokenType.DARROW for token in sqlglot.tokenize(sql, read="snowflake")):
        return False
    return all(map(_is_read, statements[0].walk()))


def _is_read(node: exp.Expr) -> bool:
    if isinstance(node, exp.CTE):
        return isinstance(node.this, exp.Query | exp.Values)
    if isinstance(node, exp.Anonymous):
        return not (node.name.upper().startswith("SYSTEM$") or _may_be_procedure(node))
    if isinstance(node, exp.Column):
        return not (node.table and node.name.upper() == "NEXTVAL")
    return not isinstance(node, _WRITING_NODES)


def _may_be_procedure(call: exp.Anonymous) -> bool:
    """Say whether a call stands in `TABLE(...)`, where it may run a stored procedure, and is not Snowflake's own."""
    whole = call.parent if isinstance(call.parent, exp.Dot) else call
    if not isinstance(whole.parent, exp.TableFromRows | exp.Table):
        return False
    schema = whole.this.name.upper() if isinstance(whole, exp.Dot) else ""
    return schema != "INFORMATION_SCHEMA" and call.name.upper() not in _READING_TABLE_FUNCTIONS
