"""Has a checkout of commit bacb0e6 consume three ticks from Kafka, and saves the tables that it writes.

python -m tests.formats.write_ticks CHECKOUT
"""

import os
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.fixtures import kafka
from tests.fixtures.files import NOW
from tests.formats.test_format_1_ticks import ARCHIVE, MESSAGES, SAVED_AT, TOPIC, relocate

if __name__ == "__main__":
    with kafka.running() as broker, TemporaryDirectory() as home:
        broker.recreate(TOPIC)
        broker.send(TOPIC, MESSAGES)
        settings = {
            "HOME": home,
            "NOW": NOW.isoformat(),
            "KAFKA_BOOTSTRAP_SERVERS": broker.address,
            "KAFKA_FX_TOPIC": TOPIC,
        }
        environment = (
            os.environ | {f"BRP_{name}": value for name, value in settings.items()} | {"PYTHONPATH": sys.argv[1]}
        )
        subprocess.run(
            [sys.executable, "-m", "flows.tick_ingest", "--seconds", "15"], cwd=sys.argv[1], env=environment, check=True
        )
        relocate(Path(home, "iceberg"), home, SAVED_AT)
        with tarfile.open(ARCHIVE, "w:xz") as tar:
            for file in sorted(Path(home, "iceberg").rglob("*.*")):
                tar.add(
                    file,
                    Path("home", file.relative_to(home)),
                    filter=lambda each: each.replace(uname="", gname="", deep=False),
                )
