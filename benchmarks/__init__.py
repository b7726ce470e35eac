"""Measurements of speed and of accuracy. docs/benchmarks.md gives each one's method."""

import os

for _name in os.environ.keys() - {"BRP_REAL_FILES"}:
    if _name.startswith(("AWS_", "BRP_", "PREFECT_")):
        del os.environ[_name]
os.environ |= {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "ap-southeast-2",
    "AWS_EC2_METADATA_DISABLED": "true",
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "RUNTIME__LOG_LEVEL": "ERROR",
}
