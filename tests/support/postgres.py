"""A throw-away PostgreSQL, and PgBouncer in front of it."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import psycopg
import pytest

from blocks.targets.table import reference_ddl
from tests.support.web import free_port, is_listening, wait_for

PASSWORD = "s3cret-pw"
# Neither program runs as root.
_USER = {"user": "nobody"} if os.geteuid() == 0 else {}


def _program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    found = shutil.which(name, path=os.pathsep.join([*map(str, debian), os.environ["PATH"], "/usr/sbin"]))
    assert found, f"{name} is not installed; scripts/test installs it"
    return found


@contextmanager
def _folder():
    with tempfile.TemporaryDirectory(prefix="brp-pg-", dir="/tmp") as folder:
        if _USER:
            shutil.chown(folder, **_USER)
        yield Path(folder)


class Server:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        (folder / "password").write_text(PASSWORD)
        options = ["-U", "bank", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run([_program("initdb"), "data", *options], cwd=folder, check=True, capture_output=True, **_USER)

    def dsn(self, database="postgres"):
        return f"postgresql://bank:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def start(self):
        options = ["-p", str(self.port), "-k", "", "-h", "127.0.0.1", "-F", "-c", "TimeZone=America/Los_Angeles"]
        command = [_program("postgres"), "-D", "data", *options]
        self.process = subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL, **_USER)
        ready = [_program("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(self.port)]
        wait_for(lambda: subprocess.run(ready).returncode == 0)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait()


class Database:
    def __init__(self, server, encoding="UTF8"):
        self.server, self.name = server, f"test_{uuid4().hex}"
        self.dsn = server.dsn(self.name)
        with psycopg.connect(server.dsn(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {self.name} TEMPLATE template0 ENCODING '{encoding}'")

    def __call__(self, sql):
        with psycopg.connect(self.dsn) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None


@contextmanager
def running():
    with _folder() as folder:
        server = Server(folder)
        server.start()
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres_server():
    with running() as server:
        yield server


@pytest.fixture
def postgres(postgres_server, brp):
    """A database with the consumers' tables, set as both targets. Call it with SQL."""
    database = Database(postgres_server)
    database(reference_ddl("payments") + reference_ddl("credit"))
    brp.set(payments_dsn=database.dsn, credit_dsn=database.dsn)
    return database


@pytest.fixture
def pooled(postgres, brp):
    """The same behind PgBouncer in transaction mode, as Neon's pooler is, with one server connection for all."""
    port = free_port()
    with _folder() as folder:
        (folder / "users").write_text(f'"bank" "{PASSWORD}"\n')
        (folder / "pool.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.server.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 1\n"
        )
        pooler = subprocess.Popen([_program("pgbouncer"), "-q", "pool.ini"], cwd=folder, **_USER)
        wait_for(lambda: is_listening(port))
        dsn = postgres.dsn.replace(f":{postgres.server.port}/", f":{port}/")
        brp.set(payments_dsn=dsn, credit_dsn=dsn)
        yield dsn
        pooler.kill()
        pooler.wait()
