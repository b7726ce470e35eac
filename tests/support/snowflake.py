"""A deployed Snowflake database: on fakesnow's server or, with BRP_TEST_SNOWFLAKE_* set, on a real account."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from uuid import uuid4

import httpx
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from blocks.settings import read_settings
from tests.support.web import free_port, is_listening, wait_for

PASSPHRASE = "key-s3cret"
REAL_SNOWFLAKE = json.loads(os.environ["TEST_SNOWFLAKE"])


@pytest.fixture(scope="session")
def fakesnow_server():
    port = free_port()
    server = subprocess.Popen(
        [sys.executable, "-P", "-W", "ignore", Path(__file__).with_name("fakesnow_server.py"), str(port)]
    )
    wait_for(lambda: is_listening(port) or server.poll() is not None)
    yield f"http://127.0.0.1:{port}"
    server.terminate()
    server.wait()


def parse_keys_once():
    """Checking an RSA key takes most of a login to the stand-in."""
    import prefect_snowflake.credentials
    from snowflake.connector.auth import keypair

    prefect_snowflake.credentials.load_pem_private_key = cache(serialization.load_pem_private_key)
    keypair.load_der_private_key = cache(serialization.load_der_private_key)


@pytest.fixture(scope="session")
def private_key():
    parse_keys_once()
    encryption = serialization.BestAvailableEncryption(PASSPHRASE.encode())
    key = rsa.generate_private_key(65537, 2048)
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption).decode()


class Account:
    def __init__(self, url, settings):
        self.url, self.database = url, f"BRP_TEST_{uuid4().hex.upper()}"
        roles = {"role": "BRP_INGEST", "reader_role": "BRP_READER", "deploy_role": "BRP_OWNER"}
        roles["customer_role"] = "BRP_CUSTOMER"
        self.settings = {**roles, "database": self.database, "url": url, **settings}

    @contextmanager
    def session(self, role="deploy_role"):
        from blocks.snowflake.warehouse import SnowflakeWarehouse

        with SnowflakeWarehouse(read_settings(), "brp:test").session(self.settings[role]) as session:
            yield session

    def __call__(self, *statements, role="deploy_role"):
        with self.session(role) as session:
            return [session.execute(statement)[1] for statement in statements][-1]

    def deploy(self):
        from blocks.snowflake import objects
        from blocks.snowflake.warehouse import applied_migrations, latest_step

        names = objects.Names(
            *(self.settings[name] for name in ("database", "warehouse", "role", "reader_role", "customer_role"))
        )
        with self.session() as session:
            for statement in objects.upgrade(names, latest_step(session), applied_migrations(session)):
                session.execute(statement)

    @property
    def record(self):
        """What the stand-in has seen: logins, statements and grants."""
        return httpx.get(f"{self.url}/record/{self.database}").json()


@pytest.fixture
def stand_in_account(fakesnow_server, private_key):
    """Neither deployed nor set."""
    login = {"private_key": private_key, "private_key_passphrase": PASSPHRASE}
    return Account(fakesnow_server, {"account": "test", "user": "worker", "warehouse": "BRP_WH", **login})


@pytest.fixture
def snowflake(request, brp, monkeypatch):
    """Deployed, and set as the warehouse. Call it with SQL."""
    if REAL_SNOWFLAKE:
        account = Account(None, REAL_SNOWFLAKE)
        monkeypatch.setattr("blocks.snowflake.login.require_loopback", lambda *_: None)
    else:
        account = request.getfixturevalue("stand_in_account")
    brp.set(**{f"snowflake_{name}": value for name, value in account.settings.items()})
    environment = dict(os.environ)
    account(f"CREATE DATABASE IF NOT EXISTS {account.database}")
    account.deploy()
    yield account
    if REAL_SNOWFLAKE:
        os.environ |= environment
        account(f"DROP DATABASE {account.database}")


@pytest.fixture(params=["duckdb", pytest.param("snowflake", marks=pytest.mark.slow)])
def each_warehouse(request):
    """Makes a test part of the conformance suite. Gives the Snowflake account, or None."""
    return request.getfixturevalue("snowflake") if request.param == "snowflake" else None
