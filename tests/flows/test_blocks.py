"""A flow's connections are made by Prefect's blocks, whether or not one has been saved."""

from unittest.mock import patch

import pytest
from prefect_aws import AwsCredentials
from prefect_snowflake import SnowflakeCredentials

from blocks import saved
from brp.bootstrap import bootstrap
from brp.core.errors import PlatformError
from brp.core.secrets import masked
from tests.fixtures.files import MONDAY
from tests.fixtures.snowflake import PASSPHRASE


def watching(block):
    return patch.object(block, "get_client", autospec=True, side_effect=block.get_client)


@pytest.mark.slow
def test_with_only_settings_the_blocks_make_every_connection(brp, prefect, snowflake, postgres, bus):
    logins = len(snowflake.record["logins"])
    with watching(SnowflakeCredentials) as to_snowflake, watching(AwsCredentials) as to_aws:
        brp.writeback("ecb", brp.file(MONDAY), engine=True).succeeded()
    assert to_snowflake.call_count == len(snowflake.record["logins"]) - logins > 0
    assert ({call.args[1] for call in to_aws.call_args_list}, len(bus.take())) == ({"events"}, 1)


@pytest.mark.slow
def test_a_saved_login_of_any_kind_takes_the_place_of_the_settings(brp, snowflake, private_key):
    brp.set(snowflake_user="nobody", snowflake_private_key=None)

    def log_in(**secret):
        with patch.object(saved, "_load", return_value=SnowflakeCredentials(account="test", user="saved", **secret)):
            bootstrap(saved.SavedBlocks()).warehouse.check()
        return snowflake.record["logins"][-1]["authenticator"]

    on_one_line = private_key.replace("\n", "\\n")
    assert log_in(private_key=on_one_line, private_key_passphrase=PASSPHRASE) == "SNOWFLAKE_JWT"
    assert (log_in(authenticator="oauth", token="an-oauth-token"), masked("an-oauth-token")) == ("OAUTH", "***")
    with pytest.raises(PlatformError, match="the block brp-local-snowflake"):
        log_in(private_key=private_key, private_key_passphrase="wrong")


def test_a_role_s_keys_are_renewed_before_they_can_expire(brp, aws):
    role = AwsCredentials(assume_role_arn="arn:aws:iam::123456789012:role/rates")

    def key_at(seconds):
        with patch.object(saved, "_load", return_value=role), patch.object(saved, "time") as clock:
            clock.time.return_value = seconds
            return bootstrap(saved.SavedBlocks()).aws.client("sns")._request_signer._credentials.access_key

    assert key_at(0) == key_at(1) != key_at(899)
