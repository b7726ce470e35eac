"""fakesnow's server, behind stand-ins for what it lacks. Each follows Snowflake's SQL reference.

- A Dynamic Table is a snapshot that changes only when it is refreshed, which a transaction forbids.
- Grants are recorded and enforced, except for the owner. Replacing an object loses them, unless it copies them.
- DDL inside a transaction, which Snowflake would commit, is refused so that a test notices.
"""

import asyncio
import gzip
import json
import logging
import re
import sys
from collections import defaultdict
from types import SimpleNamespace

import sqlglot
import uvicorn
from fakesnow.server import app, logger, login_request, query_request, to_token
from sqlglot import exp
from starlette.responses import JSONResponse
from starlette.routing import Route

NAME = r"[A-Za-z_][\w.]*"
DYNAMIC = re.compile(
    rf"CREATE OR REPLACE DYNAMIC TABLE ({NAME}) \((.*?)\n\)\nTARGET_LAG = '\d+ (?:minutes|hours?)' WAREHOUSE = \w+ "
    r"REFRESH_MODE = (?:FULL|INCREMENTAL)\nCLUSTER BY \([\w, ]+\) (COPY GRANTS )?AS\n(.*)",
    re.DOTALL,
)
GRANT = re.compile(rf"GRANT ([A-Z, ]+?) ON (DATABASE|SCHEMA|STAGE|TABLE|VIEW|DYNAMIC TABLE) ({NAME}) TO ROLE (\w+)")
DONE = "SELECT 'Statement executed successfully.' AS status"

logins, sessions = [], {}
databases = defaultdict(lambda: SimpleNamespace(dynamic={}, grants=set(), statements=[]))


class RefusedError(Exception):
    pass


class Rewritten:
    def __init__(self, request, body):
        self.url, self.query_params, self._body = request.url, request.query_params, json.dumps(body).encode()
        self.headers = {"Authorization": request.headers.get("Authorization")}

    async def body(self):
        return self._body


async def read(request):
    body = await request.body()
    return json.loads(gzip.decompress(body) if request.headers.get("Content-Encoding") == "gzip" else body)


async def login(request):
    data, asked = (await read(request))["data"], request.query_params
    logins.append(
        {
            "database": asked.get("databaseName"),
            "authenticator": data.get("AUTHENTICATOR"),
            **data["SESSION_PARAMETERS"],
        }
    )
    if data["LOGIN_NAME"].upper() == "NOBODY":
        return JSONResponse({"success": False, "code": "390144", "message": "JWT token is invalid.", "data": {}})
    reply = await login_request(request)
    session = SimpleNamespace(role=asked["roleName"].upper(), database=asked["databaseName"], in_transaction=False)
    sessions[json.loads(reply.body)["data"]["token"]] = session
    return reply


def require(session, privilege, name):
    database = databases[session.database]
    kinds = ["DYNAMIC TABLE"] if name in database.dynamic else ["TABLE", "VIEW", "STAGE"]
    needed = [[("USAGE", "SCHEMA", name.partition(".")[0])], [(privilege, kind, name) for kind in kinds]]
    is_granted = all(any((session.role, *each) in database.grants for each in options) for options in needed)
    if not (session.role.endswith("OWNER") or is_granted):
        raise RefusedError(f"Object '{name.upper()}' does not exist or not authorized.")


def check_access(session, sql):
    if stage := re.search(rf" @({NAME})", sql):
        require(session, "WRITE" if sql.startswith("PUT") else "READ", stage[1])
        for table in re.findall(rf"^COPY INTO ({NAME})", sql):
            require(session, "INSERT", table)
        return
    tree = sqlglot.parse_one(sql, read="snowflake")
    target = None if isinstance(tree, exp.Query) else tree.find(exp.Table)
    for table in tree.find_all(exp.Table):
        if table.db and not table.db.lower().startswith("shared"):  # A share comes with privileges of its own.
            require(session, tree.key.upper() if table is target else "SELECT", f"{table.db}.{table.name}".lower())


def rewrite(session, sql):
    database = databases[session.database]
    database.statements.append(sql)
    if session.in_transaction and re.match("CREATE|ALTER|DROP|GRANT", sql):
        raise RefusedError("DDL inside a transaction")
    if sql in ("BEGIN", "COMMIT", "ROLLBACK"):
        session.in_transaction = sql == "BEGIN"
    elif found := re.fullmatch(rf"ALTER DYNAMIC TABLE ({NAME}) REFRESH", sql):
        require(session, "OPERATE", found[1])
        return snapshot(database, found[1])
    elif re.fullmatch(rf"ALTER DYNAMIC TABLE {NAME} RESUME", sql):
        return DONE
    elif sql.startswith("SHOW DYNAMIC TABLES"):
        return " UNION ALL ".join(f"SELECT '{name}' AS name, 'ACTIVE' AS scheduling_state" for name in database.dynamic)
    elif not session.role.endswith("OWNER"):
        check_access(session, sql)
    elif found := GRANT.fullmatch(sql):
        privileges, kind, name, role = found.groups()
        database.grants |= {(role.upper(), each, kind, name) for each in privileges.split(", ")}
        return DONE
    elif found := re.match(rf"CREATE OR REPLACE (?:VIEW|DYNAMIC TABLE) ({NAME})", sql):
        if "COPY GRANTS" not in sql:
            database.grants = {grant for grant in database.grants if grant[3] != found[1]}
        if "DYNAMIC TABLE" not in found[0]:
            return sql.replace(" COPY GRANTS AS", " AS", 1)
        name, columns, _, select = DYNAMIC.fullmatch(sql).groups()
        database.dynamic[name] = columns, select
        return snapshot(database, name)
    return sql


def snapshot(database, name):
    columns, select = database.dynamic[name]
    casts = ", ".join("CAST({0} AS {1}) AS {0}".format(*each.split(None, 1)) for each in columns.split(",\n"))
    return f"CREATE OR REPLACE TABLE {name} AS SELECT {casts} FROM (\n{select}\n)"


async def query(request):
    body, session = await read(request), sessions[to_token(request)]
    try:
        body["sqlText"] = rewrite(session, body["sqlText"])
    except RefusedError as error:
        return JSONResponse({"success": False, "code": "002003", "message": str(error), "data": {"sqlState": "42501"}})
    async with one_at_a_time:  # DuckDB fails the second of two concurrent refreshes; Snowflake queues it.
        reply = await query_request(Rewritten(request, body))
    if reply.status_code == 500:  # The driver would retry this for minutes.
        return JSONResponse({"success": False, "code": "000603", "message": reply.body.decode(), "data": {}})
    return reply


async def record(request):
    name = request.path_params["database"]
    database, mine = databases[name], [each for each in logins if each["database"] == name]
    return JSONResponse({"logins": mine, "statements": database.statements, "grants": sorted(database.grants)})


if __name__ == "__main__":
    one_at_a_time = asyncio.Lock()
    logger.setLevel(logging.ERROR)
    app.router.routes[:0] = [
        Route("/session/v1/login-request", login, methods=["POST"]),
        Route("/queries/v1/query-request", query, methods=["POST"]),
        Route("/record/{database}", record),
    ]
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
