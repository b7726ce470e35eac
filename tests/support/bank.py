"""An environment as the bank has it: everything in SSM and Secrets Manager, and nothing in the process's settings."""

import json
import os
from datetime import UTC, datetime
from uuid import uuid4

import boto3
import pytest

from blocks.parameter_store import OWN_PATH, PATHS, SECRET_PATHS
from tests.support.aws import Bus, Topic
from tests.support.postgres import PASSWORD
from tests.support.snowflake import PASSPHRASE

MAPPING = """
[vendor]
dataset = "fx_spot"
table = "shared.fx"
cadence = "intraday"
columns = { pair = "pair", mid_rate = "mid", valid_at = "quoted_at" }
"""


class Bank:
    def __init__(self, endpoint):
        self.ssm, self.secrets = boto3.client("ssm"), boto3.client("secretsmanager")
        self.bus, self.topic = Bus(endpoint), Topic(endpoint)

    def put(self, path, value):
        self.ssm.put_parameter(Name=f"/bank/uat/{path}", Value=str(value), Type="SecureString", Overwrite=True)

    def set(self, **settings):
        for name, value in settings.items():
            if name in SECRET_PATHS:
                self.put(SECRET_PATHS[name], self.secrets.create_secret(Name=uuid4().hex, SecretString=value)["ARN"])
            else:
                self.put(PATHS.get(name, f"{OWN_PATH}/BRP_{name.upper()}"), value)

    def parameters(self):
        pages = self.ssm.get_paginator("get_parameters_by_path").paginate(Path="/bank/uat", Recursive=True)
        return {each["Name"]: each["Value"] for page in pages for each in page["Parameters"]}

    def share_a_rate(self, rate):
        self.snowflake("CREATE SCHEMA IF NOT EXISTS shared")
        self.snowflake("CREATE TABLE IF NOT EXISTS shared.fx (pair VARCHAR, mid NUMBER(12, 6), quoted_at TIMESTAMP_TZ)")
        self.snowflake(f"INSERT INTO shared.fx VALUES ('NZDUSD', {rate}, '{datetime.now(UTC).isoformat()}')")


@pytest.fixture
def bank(brp, aws, postgres):
    """uat, on DuckDB."""
    bank = Bank(aws)
    rotated = {"host": "127.0.0.1", "port": postgres.server.port, "username": "bank", "password": PASSWORD}
    bank.set(payments_dsn=json.dumps(rotated | {"dbname": postgres.name}), credit_dsn=postgres.dsn, warehouse="duckdb")
    bank.set(event_bus=bank.bus.name, platform_bus=bank.bus.name, alert_topic_arn=bank.topic.arn)
    bank.set(provider_order="vendor,desk,nzfma", required_pairs="NZD/USD")
    brp.set(env="uat", now=None, payments_dsn=None, credit_dsn=None)
    yield bank
    os.environ["AWS_ENDPOINT_URL"] = aws
    for name in bank.parameters():
        bank.ssm.delete_parameter(Name=name)


@pytest.fixture
def bank_on_snowflake(brp, bank, stand_in_account):
    bank.snowflake, settings = stand_in_account, dict(stand_in_account.settings)
    login = {name: settings.pop(name) for name in ("user", "private_key", "private_key_passphrase")}
    bank.set(warehouse="snowflake", snowflake_private_key=json.dumps(login), providers=brp.file(MAPPING))
    bank.set(fx_sources="vendor", **{f"snowflake_{name}": value for name, value in settings.items()})
    bank.secret_texts = [PASSWORD, PASSPHRASE, login["private_key"].splitlines()[1]]
    return bank
