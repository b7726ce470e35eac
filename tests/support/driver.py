"""Uses the product as a user does, inside the test's process."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from importlib import import_module
from itertools import count
from unittest.mock import patch

from blocks.exits import exiting
from cli.app import main
from domain.sources.registry import LoadRequest
from flows.support.engine import run

FX_HEADER = "base_currency,quote_currency,mid_rate,valid_at"


@dataclass
class Result:
    status: int
    out: str
    err: str

    def succeeded(self):
        assert self.status == 0, self.out + self.err
        return self

    def failed(self, code, status=1):
        assert (self.status, self.err.partition(":")[0]) == (status, code), self.out + self.err
        assert "Traceback" not in self.out + self.err
        return self

    @property
    def run_id(self):
        return self.out.partition("(run ")[2].partition(")")[0]


class Driver:
    def __init__(self, folder, capsys):
        self.folder, self._capsys, self._names = folder, capsys, count(1)

    def set(self, **settings):
        for name, value in settings.items():
            os.environ[f"BRP_{name.upper()}"] = "" if value is None else str(value)

    def file(self, content, name=None):
        path = self.folder / (name or f"file{next(self._names)}.csv")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def __call__(self, *arguments):
        with patch.object(sys, "argv", ["brp", *map(str, arguments)]):
            return self._capture(main)

    def flow(self, name, engine=False, **parameters):
        """Without `engine`, the flow's function alone: its tasks are plain calls."""
        flow = getattr(import_module(f"flows.{name}"), name)
        return self._capture(exiting()(lambda: run(flow if engine else flow.fn, **parameters)))

    def writeback(self, source=None, *files, engine=False):
        sources = source and [LoadRequest(source=source, files=files)]
        return self.flow("fx_writeback", engine, sources=sources)

    def process(self, *arguments, python=sys.executable):
        done = subprocess.run([python, *map(str, arguments)], capture_output=True, text=True, timeout=300)
        return Result(done.returncode, done.stdout, done.stderr)

    def table(self, *rows, provider="desk", header=FX_HEADER, dataset="fx_spot", options=()):
        path = self.file("\n".join([header, *rows, ""]))
        return self("ingest", "table", path, "--dataset", dataset, "--provider", provider, *options)

    def swaps(self, *rows, **options):
        return self.table(*rows, header="jurisdiction,tenor,rate_date,rate", dataset="swap_curve", **options)

    def indices(self, *rows, **options):
        header = "jurisdiction,region,suburb,property_subtype,index_period,index_value"
        return self.table(*rows, header=header, dataset="property_indices", **options)

    def show(self, *arguments):
        return json.loads(self("show", *arguments, "--format", "json").succeeded().out)

    def sql(self, query, *options):
        rows = json.loads(self("sql", query, *options, "--format", "json").succeeded().out)
        return [tuple(row.values()) for row in rows]

    def rate(self, pair, *options):
        return next((row["mid_rate"] for row in self.show("fx", pair, *options)), None)

    def delivered(self):
        query = "SELECT base_currency || '/' || quote_currency, mid_rate FROM payments.fx_rates"
        return dict(self.sql(query, "--db", "payments"))

    def _capture(self, action):
        self._capsys.readouterr()
        status = 0
        try:
            action()
        except SystemExit as end:
            status = end.code or 0
        return Result(status, *self._capsys.readouterr())
