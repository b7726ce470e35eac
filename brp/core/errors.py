"""Every failure that the platform names.

PlatformError       final: trying again will not help
├── TransientError  worth retrying
├── NoRatesError    a file or a reply is sound, but has no rates
└── UsageError      the command was put wrongly (exit status 2)
"""

from enum import Enum, unique
from typing import Self

from brp.core.text import printable

PAUSES_SECONDS = [1.0, 2.0]
"""After a transient error, each new attempt waits for the next of these pauses."""
_NOT_THE_FILE_S_FAULT = ("WAREHOUSE_", "SNOWFLAKE_", "MAPPING_", "SETTING_", "CLOCK_", "MIGRATION_", "OUT_OF_")


@unique
class Code(Enum):
    """Each member's name is an error code, and its value is the usual remedy.

    `scripts/reference` makes the runbook's tables from these, with one table for each comment. A member's docstring
    gives the background that its remedy leaves out.
    """

    # A row is rejected
    PROVIDER_BAD_ROW = "Mend the row so that its cells line up with the header."
    """Its cells do not line up with the header, often from an unquoted comma."""
    PROVIDER_FIELD_MISSING = "Fill in the empty cell and load the file again."
    """A needed cell is empty."""
    PROVIDER_BAD_CCY_PAIR = "Name two different currencies, such as NZD/USD."
    """The pair is unreadable, or names one currency twice."""
    PROVIDER_INVALID_ISO = "Use a three-letter ISO 4217 code, or give the provider's spelling an alias."
    """A currency is not three letters. A mapping can give it an alias."""
    PROVIDER_UNSUPPORTED_CCY = "Check the code, or add it to BRP_CURRENCIES."
    """The currency is not real, was withdrawn over two years earlier, or is not in `BRP_CURRENCIES`."""
    PROVIDER_BAD_SERIES = "Use one of the names that the dataset knows, or give the provider's spelling an alias."
    """The dataset does not take that jurisdiction, benchmark, curve or place."""
    PROVIDER_BAD_TENOR = "Write the tenor as ON, 1W, 3M or 2Y."
    """The tenor is unreadable."""
    PROVIDER_BAD_TIMESTAMP = "Write the date as YYYY-MM-DD, and check its zone."
    """The time is unreadable, in the future, or in a change of the clocks."""
    PROVIDER_BAD_RATE = "Write the rate as a plain number."
    """The rate is not a number that the dataset allows, the bid, mid and ask are out of order, or the ask is over twice
    the bid."""
    PROVIDER_NON_POSITIVE_RATE = "Ask the provider for the right rate: an exchange rate or an index is above zero."
    """An exchange rate or an index is zero or less."""
    PROVIDER_CONFLICTING_ROWS = "Keep the right row and load the file again."
    """Two rows differ on one rate, or a pair and its inverse are over 5% apart. Both are rejected."""
    CURVE_INCOMPLETE = "Mend the rejected point and load the whole curve again."
    """Another point of its curve was rejected, so load the whole curve again."""

    # BKBM was not fetched
    NZFMA_5XX = "The next run asks for that day again."
    """NZFMA's server failed."""
    NZFMA_UNAVAILABLE = "The next run asks again."
    """NZFMA did not answer, or gave another day's fixing."""
    NZFMA_RATE_LIMIT = "The next run asks again. If this goes on, ask NZFMA for a higher limit."
    NZFMA_4XX = "Check BRP_NZFMA_URL and the subscription."
    """The run fails."""
    NZFMA_PAYLOAD_INVALID = "Ask NZFMA whether its reply has changed; an [nzfma] mapping can follow it."
    """The run fails, with no rate."""
    BKBM_NO_PRIOR_RATE = (
        "See that nzfma is in the provider order, or load the fixing by hand: "
        "brp ingest table FILE --dataset benchmark_rates --provider nzfma"
    )
    """The run fails, with no rate to carry."""

    # A file loads nothing
    FILE_UNREADABLE = "Check the path and its permissions."
    FILE_TOO_LARGE = "Split the file, or save the table alone in a new file."
    """It is past a [limit](guarantees.md#limits)."""
    FILE_DAMAGED = "Download or export the file again."
    FILE_UNRECOGNISED = "Check that this is the right file for the source."
    """A download may be a login page."""
    FILE_AMBIGUOUS = "Say how the file is written, and load it again."
    FILE_NOT_DAILY = "Load the publisher's daily table instead."
    """It seems to hold averages. If your own file does not, add `--daily-rates`."""
    NO_GOOD_ROWS = "Mend that fault. Unless this was a dry run, `brp show rejects` gives the others."
    """No row could be used."""
    SOURCE_UNAVAILABLE = "Try again later, or download the file by hand and name it."
    SOURCE_REFUSED = "Check the address and your access, or download the file by hand and name it."
    """The RBA refuses some cloud addresses."""
    SOURCE_UNSAFE = "Use the provider's https address, or ask the provider why it points elsewhere."
    """The request could have [exposed a secret](sources.md#secrets)."""
    VENDOR_ERROR = "Check the key, the plan and the request against the provider's documentation."
    PAGES_UNREAD = "Tell the mapping how to reach the next page (docs/sources.md, Pages)."
    """The reply has more pages than were read, perhaps over `max_pages`."""
    QUALITY_GATE_FAILED = "Nothing passed the gate. Look at the failed checks, and retract the load if it is stored."

    # A write-back fails
    NO_FRESH_RATES = "Load newer rates, for example with `--source ecb`. To replay an old file, set BRP_NOW."
    """Check that `brp order` lists the provider."""
    NOTHING_TO_WRITE = "Load its data first, and check that `brp order` lists the provider."
    WRITE_BACK_HELD = "Mend the view, or approve the change: `brp show approvals`."
    TARGET_UNAVAILABLE = "Check that the database is up. The next run writes whatever is missing."
    TARGET_REFUSED = "Check the connection string, and that its role may use the schema and read and write the table."
    TARGET_TABLE_MISSING = "Ask the database's owner to create it: `brp ddl` prints the reference DDL."
    TARGET_TABLE_MISMATCH = "Ask the database's owner to compare the table with what `brp ddl` prints."
    """Its columns, precision, key or triggers differ."""
    EVENT_BUS_NOT_FOUND = "Create the bus. The events wait in the outbox, and the next run sends them."
    """The rates are written."""
    EVENTBRIDGE_PUBLISH_FAILED = "Check AWS access. The events wait in the outbox, and the next run sends them."
    """The rates are written."""
    ALERT_PUBLISH_FAILED = "Check that destination. Its alerts wait in the outbox: `brp show alerts`."
    """`brp doctor --test-alert` tries each destination."""
    DATA_DOCS_FAILED = "Check BRP_DATA_DOCS_BUCKET and AWS access. The scores have been recorded."
    """The rights are in `infra/iam/data_docs.json`."""

    # A command fails
    ENV_MISSING = "Set it in the environment, in .env or, outside local, in SSM."
    SETTING_INVALID = "Correct it in the environment or in .env."
    ENV_UNSAFE = "Set BRP_ENV to dev, uat or prod to reach other machines."
    """The [environment](configuration.md#environments) forbids these settings."""
    MAPPING_INVALID = "Correct the file that BRP_PROVIDERS names."
    """Other sources still load. A value that starts with `CHOOSE` must be replaced."""
    USAGE = "See --help."
    RUN_NOT_FOUND = "`brp show runs` lists the loads and their ids."
    ID_NOT_FOUND = "`brp show holds` and `brp show changes` list the ids."
    ALREADY_DECIDED = "`brp show changes` says who decided it."
    """Dismiss an outdated proposal, and propose it again."""
    SECOND_PERSON_NEEDED = "Someone else must approve it, from their own account."
    """See [who is who](approvals.md#who-is-who)."""
    CHANGED_SINCE_REVIEW = "Look at it again, and then decide."
    """Nothing was done."""
    NOT_ALLOWED = "Ask whoever manages the groups in the bank's sign-in."
    """You lack the [role](console.md#sign-in-for-a-team)."""
    SIGN_IN_FAILED = "Sign in again. If that fails too, check the BRP_OIDC settings and the identity provider."
    POLICY_DIFFERS = (
        "`brp policy` shows the differences. Propose them with `brp policy apply`, or correct the settings."
    )
    """Runs follow the stored policy."""
    ORDER_DIFFERS = "Change the order with `brp order set LIST --reason TEXT`, or correct BRP_PROVIDER_ORDER."
    """The run followed the stored order."""
    ORDER_UNCONFIRMED = "If that is what you mean, run it again with --yes."
    """Served rates would change."""
    REMOVAL_UNCONFIRMED = "If they should all go, run it again with --yes. --matching picks some of them."
    """Check the rows shown."""
    ORDER_JUMPS = "Retract or correct the wrong rate first. If the move is real, add --allow-jumps."
    """A rate would move past its limit."""
    CLOCK_AHEAD = "Correct BRP_NOW, or this machine's clock."
    RATE_NOT_FOUND = "`brp show fx` lists the pairs that are served."
    RATE_STALE = "Load newer rates. To use this one all the same, add --allow-stale (allow_stale=True in Python)."
    PERIOD_NOT_OVER = "Close it once its last rates have been published and loaded."
    """Settle any hold that is named."""
    HALT_REQUIRED = "`brp show breaks` lists the failed checks. Mend the data, and run the quality monitor."
    QUERY_FAILED = "Give one SELECT statement on the platform's views."
    INTERNAL_ERROR = "This is a fault in the platform. Run again with BRP_DEBUG=1 for the traceback, and report it."

    # A system fails
    PREFECT_UNAVAILABLE = "Start the Prefect server, or unset PREFECT_API_URL to use a temporary one."
    """A second `brp up` needs another `--port`, and a server may need a [login](running.md#logging-in)."""
    WAREHOUSE_BUSY = "Close the other program that has the warehouse open, and run again."
    """Query with `brp sql`, which blocks no run. On Snowflake, wait five minutes."""
    WAREHOUSE_FAILED = "Check the disk and the permissions of BRP_HOME, and run again."
    """A damaged file needs `brp restore`."""
    OUT_OF_MEMORY = "Give this machine or container more memory, or ask for less: split the file, or narrow the query."
    """A file of 256 MB takes 3 GB."""
    BACKUP_FAILED = "Check the path, its permissions and the free space, and run again."
    """The folder must not exist yet."""
    BACKUP_UNUSABLE = "Name a folder that `brp backup` wrote for this environment. Nothing has been changed."
    WAREHOUSE_TOO_NEW = "Upgrade bank-risk-platform."
    """A later release has migrated it."""
    MIGRATION_CHANGED = "Install bank-risk-platform again: a migration file has been edited, copied or removed."
    """The warehouse is unharmed."""
    WAREHOUSE_NOT_DEPLOYED = "Run `brp deploy`, and check BRP_SNOWFLAKE_DATABASE and BRP_SNOWFLAKE_ROLE."
    SNOWFLAKE_CONNECT_FAILED = "Check the account, the user, its public key and the network policy."
    SNOWFLAKE_QUERY_FAILED = "Check the role's grants and its warehouse. The query tag holds the run's trace id."
    """`brp deploy` restores a missing grant."""
    SSM_PARAM_READ_FAILED = "Check AWS's credentials, region and policy. To run without SSM, set BRP_SSM=off."
    """A secret's ARN may not exist."""
    DEPLOY_FAILED = "Check the deployer's access, and deploy again: what is done is not repeated."

    # The extras
    EXTRA_MISSING = "Install the extra."
    """The message gives the command."""
    TICK_UNREADABLE = "Send the feed's own schema, as Avro or JSON."
    """The message is not a record of its [feed](ticks.md#feeds). `brp ticks rejects` lists it."""
    TICK_BAD_ISIN = "Check the ISIN with its issuer."
    """A bond's ISIN is malformed, or its check digit is wrong."""
    TICKS_WRONG_SIZE = (
        "Check its pair and its direction. If the known prices are the wrong ones, retract them; "
        "if the market did jump, add --allow-jumps."
    )
    """A replayed file is [far from the known prices](ticks.md#a-wrong-file), so nothing was stored."""
    KAFKA_UNAVAILABLE = "Check the brokers, the BRP_KAFKA_ settings and the group's access to the topics."
    ICEBERG_FAILED = "Check the catalog and its storage. The next run resumes from the last commit."
    MAP_UPLOAD_FAILED = "Check BRP_MERCHANT_BUCKET, and that you may put objects in it."


class PlatformError(Exception):
    """This is a failure with a code, a cause and a remedy. Its text never holds a secret."""

    def __init__(self, code: Code, cause: str, remedy: str | None = None) -> None:
        super().__init__(code, cause, remedy)
        self.code = code
        self.cause = cause
        self.remedy: str = remedy or code.value
        self.others: list[PlatformError] = []
        """These are the later failures of the same run."""

    @property
    def is_the_file_s_fault(self) -> bool:
        """Say whether loading the same file again would fail again, whatever else were mended."""
        return not (isinstance(self, TransientError) or self.code.name.startswith(_NOT_THE_FILE_S_FAULT))

    def at(self, origin: str) -> Self:
        """Name the file or the address in the cause, unless it does already."""
        if origin not in self.cause:
            self.cause = f"{origin}: {self.cause}"
        return self

    def __str__(self) -> str:
        own = f"{self.code.name}: {printable(self.cause).rstrip('.')}. {self.remedy}"
        return "\n".join(dict.fromkeys([own, *map(str, self.others)]))

    def __repr__(self) -> str:
        """Give the code and the cause, for Prefect's logs and states to show."""
        return f"{self.code.name}: {printable(self.cause)}"


class TransientError(PlatformError):
    """This failure may pass by itself, so it is worth retrying."""


class NoRatesError(PlatformError):
    """A file or a reply has no rates. That is a failure, unless the dates that were asked for may have none."""


class UsageError(PlatformError):
    """The command's arguments cannot work. This is found before anything is done."""

    def __init__(self, cause: str, remedy: str | None = None) -> None:
        super().__init__(Code.USAGE, cause, remedy)
        self.args = (cause, remedy)


def named(error: Exception) -> PlatformError:
    """Return a PlatformError as it is, and wrap any other exception as INTERNAL_ERROR."""
    if isinstance(error, PlatformError):
        return error
    if isinstance(error, MemoryError):
        return PlatformError(Code.OUT_OF_MEMORY, "the run ran out of memory")
    return PlatformError(Code.INTERNAL_ERROR, f"{type(error).__name__}: {str(error).partition(chr(10))[0]}")


def as_one(failures: list[PlatformError]) -> PlatformError:
    """Return a run's first failure, with the later ones attached as its `others`."""
    first, *others = failures
    first.others = [*first.others, *others]
    return first
