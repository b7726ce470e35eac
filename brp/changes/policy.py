"""The policy is every setting and mapping that decides which rates are served. It is kept in the warehouse.

The settings say what is wanted. While the second-person rule is off, a run adopts that. While it is on, a run goes on
under the stored policy. No secret is stored: an entry that has one is kept masked, with a digest to compare it by.
"""

import json
import re
import sys
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from hashlib import sha256
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Annotated, Any, NamedTuple
from urllib.parse import quote
from urllib.request import getproxies_environment

from pydantic import SecretStr, TypeAdapter

from brp.changes.ledger import Signature
from brp.checks.limits import Tolerances
from brp.core.errors import Code, PlatformError
from brp.core.secrets import MASK, SECRET_NAME, in_address, is_secret_name, masked, surely_in_address
from brp.core.setting_names import DOWNLOADED_SOURCES, address_setting
from brp.core.settings import Settings
from brp.core.text import Row
from brp.rates.order import EVERY, Scope
from brp.rates.snapshots import has_loads, orders_of_all_data, read_order
from brp.sources.endpoint import secret_names
from brp.sources.secrets import providers_text
from brp.warehouse.schema import query
from brp.warehouse.session import Session

_SETTINGS = """required_pairs hold_limits hold_ranges unmonitored vendor_drops fx_close currencies extra_curve_tenors
extra_forward_tenors extra_benchmarks extra_benchmark_tenors extra_jurisdictions""".split()  # noqa: SIM905
SIGN_IN_SETTINGS = [f"oidc_{name}" for name in ("issuer", "client_id", "groups_claim", "operators", "approvers")]
"""These say who may sign in the console. Whoever could change them alone could be two people."""
_SETTINGS += SIGN_IN_SETTINGS
_TICK_SETTINGS = ["kafka_bootstrap_servers", "kafka_fx_topic", "iceberg_catalog", "iceberg_uri", "iceberg_warehouse"]
_TICK_SETTINGS += ["iceberg_namespace"]
"""These settings say where the source `ticks` is fetched from."""
_RULE, _ENVIRONMENT = "second_person", "environment"
_MAPPING, _ADDRESS, _INPUTS, _WRITE_BACK = "mapping", "address", "inputs", "write-back"
"""An entry of one of these kinds is named by its kind and its source, as in `mapping xe` or `address xe BRP_XE_URL`."""
_PROXY = "proxy"
_PLAIN_HEADERS = ("accept", "accept-language", "content-type", "user-agent")
_BEFORE_THE_PATH = re.compile(r"(?:\w+://)?[^/]*")


class Entry(NamedTuple):
    """An entry is one setting, mapping or address of a policy."""

    text: str
    """This is its value, with any secret masked."""
    digest: str
    """Two entries are the same if their digests are. A key that is named as one is left out, so it can be rotated."""
    value: str | None = None
    """This is its whole value. A stored entry has none if it had a secret."""


@dataclass(frozen=True)
class Policy:
    entries: Mapping[str, Entry] = field(default_factory=dict)
    unread: tuple[str, ...] = ()
    """The settings say nothing of these kinds of entry, because their file could not be read."""
    version: int = 0
    """A policy that has not been stored has version 0."""

    @property
    def needs_second_person(self) -> bool:
        return self._text(_RULE) == "on"

    @property
    def tolerances(self) -> Tolerances:
        return Tolerances(self.setting("hold_limits"), self.setting("hold_ranges"))

    @property
    def digest(self) -> str:
        return _digest(sorted((name, entry.digest) for name, entry in self.entries.items()))

    def setting(self, name: str) -> Any:
        """Give a setting's value under this policy."""
        declared = Settings.model_fields[name]
        if name not in self.entries:
            return declared.default
        kind: Any = Annotated[declared.annotation, *declared.metadata, name]
        return TypeAdapter(kind).validate_python(self.entries[name].value or self.entries[name].text)

    def in_place_of(self, stored: "Policy") -> "Policy":
        """Give this policy as it would be stored, which keeps the stored entries of any file that could not be read."""
        kept = {name: entry for name, entry in stored.entries.items() if name.split()[0] in self.unread}
        return Policy({**self.entries, **kept})

    def differences(self, stored: "Policy") -> list[str]:
        """Name the entries in which this policy differs from a stored one."""
        ours, theirs = (
            {name: e.digest for name, e in each.entries.items()} for each in (self.in_place_of(stored), stored)
        )
        return [name for name in dict.fromkeys([*theirs, *ours]) if ours.get(name) != theirs.get(name)]

    def is_adopted_over(self, stored: "Policy") -> bool:
        """Say whether one person's settings replace a stored policy. In `local`, the rule follows its setting."""
        if self._text(_ENVIRONMENT) == "local" and stored._text(_ENVIRONMENT) == "shared":
            cause = "BRP_ENV is local, and this warehouse belongs to another environment"
            raise PlatformError(Code.ENV_UNSAFE, cause, "Set BRP_ENV to that environment, or correct BRP_HOME.")
        is_local = stored._text(_ENVIRONMENT) == self._text(_ENVIRONMENT) == "local"
        return not stored.needs_second_person or (is_local and not self.needs_second_person)

    def guards(self, is_fetched: bool) -> bool:
        """Say whether only two people can let in rates that came in this way."""
        return self.needs_second_person and not is_fetched

    def states(self, followed: "Policy", source: str) -> bool:
        """Say whether a run that followed a policy fetched a source as this one states, and through no other proxy."""
        names = _TICK_SETTINGS if source == "ticks" else [f"{kind} {source}" for kind in (_MAPPING, _INPUTS, _ADDRESS)]
        proxies = [name for name in followed.entries if name.startswith(_PROXY)]
        differing = {" ".join(name.split()[:2]) for name in followed.differences(self)}
        return not self.needs_second_person or bool(followed.entries and not differing & {*names, *proxies})

    def tables(self, kind: str) -> dict[str, Any]:
        """Give its mappings or its write-backs, each as the table that its file had."""
        return {
            name.split()[1]: json.loads(e.value or e.text)
            for name, e in self.entries.items()
            if name.split()[0] == kind
        }

    def require_sound(self) -> None:
        """Refuse a policy with a faulty file or mapping, which it would take two people to mend."""
        from brp.sources.mapping import mappings_from  # It imports Polars.

        if self.unread:
            cause = "the file of mappings or of write-backs cannot be read, so it cannot become the policy"
            raise PlatformError(Code.MAPPING_INVALID, cause, "Mend it. `brp doctor` names the fault.")
        mappings_from(
            self.tables(_MAPPING), lambda source: f"{_ADDRESS} {source} {address_setting(source)}" in self.entries
        ).require_sound()

    def _text(self, name: str) -> str | None:
        return self.entries[name].text if name in self.entries else None


def wanted_policy(settings: Settings) -> Policy:
    """Gather the policy that the settings and their files ask for."""
    values: dict[str, Any] = {_RULE: "on" if settings.needs_second_person else "off"}
    values[_ENVIRONMENT] = "local" if settings.is_local else "shared"
    given = {name: getattr(settings, name) for name in (*_SETTINGS, *_TICK_SETTINGS)}
    given["vendor_drops"] = tuple(settings.vendor_drop_folders)
    values |= {name: _as_typed(value) for name, value in given.items() if value}
    mappings, write_backs = _tables_in(settings.providers), _tables_in(settings.writebacks)
    values |= {f"{_WRITE_BACK} {name}": table for name, table in (write_backs or {}).items()}
    values |= _of_sources(settings, mappings or {})
    unread = (_MAPPING, _ADDRESS, _INPUTS) * (mappings is None) + (_WRITE_BACK,) * (write_backs is None)
    return Policy({name: _entry(value) for name, value in values.items() if name.split()[0] not in unread}, unread)


def follow(settings: Settings, wanted: Policy, stored: Policy) -> tuple[Settings, Policy]:
    """Give the settings with a stored policy's values in place of their own, and the policy that they then amount to.

    Where the stored policy cannot be followed, the run keeps its own: for a source that the policy lacks, for an entry
    whose secret was masked, and for a reader's code. Such a source then differs from the policy, so it is not fetched.
    """
    entries = {name: entry for name, entry in wanted.entries.items() if _is_of_new_source(name, stored)}
    for name, entry in stored.entries.items():
        own = wanted.entries.get(name)
        if used := own if (own and own.digest == entry.digest) or entry.value is None else entry:
            entries[name] = used
    running = Policy(entries)
    mappings = running.tables(_MAPPING)
    addresses = {settings.address_setting(source): "" for source in (*mappings, *DOWNLOADED_SOURCES)}
    addresses |= {name.split()[2]: entry.value or "" for name, entry in entries.items() if name.startswith(_ADDRESS)}
    update = {name: running.setting(name) for name in (*_SETTINGS, *_TICK_SETTINGS)} | {
        _RULE: running.needs_second_person,
        "policy_mappings": mappings,
        "policy_write_backs": running.tables(_WRITE_BACK),
        "policy_addresses": {name: SecretStr(address) for name, address in addresses.items()},
    }
    governed = settings.model_copy(update=update)
    # What the run will really use is looked up again, since code and unset variables cannot be put in its place.
    entries = {name: entry for name, entry in entries.items() if name.split()[0] not in (_ADDRESS, _INPUTS, _PROXY)}
    return governed, Policy(entries | {name: _entry(value) for name, value in _of_sources(governed, mappings)})


def compare(wanted: Policy, stored: Policy) -> list[Row]:
    """List what adopting a policy would change, with each entry's old and new value."""
    wanted = wanted.in_place_of(stored)

    def value(policy: Policy, name: str) -> str:
        return policy.entries[name].text if name in policy.entries else "unset"

    return [
        {"name": name, "old": value(stored, name), "new": value(wanted, name)} for name in wanted.differences(stored)
    ]


def describe_differences(wanted: Policy, stored: Policy) -> str:
    return "; ".join("{name} from {old} to {new}".format(**each) for each in compare(wanted, stored))


def read_policy(session: Session, load_seq: int | None = None) -> Policy:
    """Read the policy in force, or the one that a load was judged under. If there is none, it is empty."""
    rows = session.rows(query("policy.in_force"), load_seq=load_seq or sys.maxsize)
    return replace(_from_json(rows[0]["entries"]), version=rows[0]["policy_seq"]) if rows else Policy()


def read_proposed_policy(session: Session, digest: str) -> Policy:
    return _from_json(session.value(query("policy.entries"), digest=digest))


def keep_entries(session: Session, policy: Policy) -> None:
    entries = {name: [entry.text, entry.digest] for name, entry in policy.entries.items()}
    session.append("policy_entries", [{"digest": policy.digest, "entries": json.dumps(entries)}])


def record_policy(session: Session, policy: Policy, signed: Signature) -> Policy:
    """Put a policy in force, and give it with its version."""
    version, last_load = session.next("policies", "policy_seq"), session.next("runs", "load_seq") - 1
    row = {"policy_seq": version, "digest": policy.digest, "after_load_seq": last_load}
    row["fx_close"] = close = policy.setting("fx_close")
    if close and not session.value(query("board.has_close_days"), fx_close=close):
        from brp.datasets.cadence import close_days  # It imports Polars.

        session.append_frame("fx_close_days", close_days(close))
    keep_entries(session, policy)
    session.append("policies", [row | {"set_by": signed.by, "reason": signed.reason, "written_at": signed.at}])
    return replace(policy, version=version)


def record_order(session: Session, scope: Scope, providers: tuple[str, ...], signed: Signature) -> None:
    """Store a list of providers, best first. An empty list clears the scope."""
    change = {"order_seq": session.next("order_changes", "order_seq"), "dataset": scope.dataset, "series": scope.series}
    change |= {"set_by": signed.by, "reason": signed.reason, "written_at": signed.at}
    ranks = enumerate(providers or [None], 1)
    session.append("order_changes", [change | {"provider_id": name, "provider_rank": rank} for rank, name in ranks])


def has_no_order_yet(session: Session) -> bool:
    """Say whether nobody has set an order or loaded anything, so that BRP_PROVIDER_ORDER may give the first."""
    is_unset = read_order(session).lists.get(Scope(), (EVERY,)) == (EVERY,)
    return is_unset and not (orders_of_all_data(session) or has_loads(session))


def is_stored_order(session: Session, setting: tuple[str, ...]) -> bool:
    """Say whether BRP_PROVIDER_ORDER has ever been the order. If it has not and cannot be the first, refuse it."""
    stored = orders_of_all_data(session)
    if setting not in stored and not has_no_order_yet(session):
        in_force = ", ".join(stored[0]) if stored and stored[0] != (EVERY,) else "all providers, equally"
        cause = f"BRP_PROVIDER_ORDER is {', '.join(setting)}, but the stored order is {in_force}"
        raise PlatformError(Code.ORDER_DIFFERS, f"{cause}, and that is served")
    return setting in stored


def _from_json(text: str) -> Policy:
    entries = json.loads(text).items()
    return Policy({name: Entry(text, digest, None if MASK in text else text) for name, (text, digest) in entries})


def _is_of_new_source(name: str, stored: Policy) -> bool:
    """Say whether an entry is of a mapped source that a stored policy lacks."""
    kind, source = [*name.split(), ""][:2]
    is_known = source in DOWNLOADED_SOURCES or f"{_MAPPING} {source}" in stored.entries
    return kind in (_MAPPING, _ADDRESS, _INPUTS) and not is_known


def _tables_in(path: Path | None) -> dict[str, Any] | None:
    """Read a file's top-level tables by their names, or give None if it is faulty. Whatever uses it says why."""
    try:
        tables = tomllib.loads(providers_text(path), parse_float=Decimal)
    except tomllib.TOMLDecodeError:
        return None
    is_sound = all(isinstance(table, dict) and len(name.split()) == 1 for name, table in tables.items())
    return (
        {name.lower(): table for name, table in tables.items()}
        if is_sound and (not path or path.expanduser().is_file())
        else None
    )


def _of_sources(settings: Settings, mappings: Mapping[str, Any]) -> Iterator[tuple[str, object]]:
    for source in sorted({*mappings, *DOWNLOADED_SOURCES}):
        yield from _of_source(settings, source, mappings.get(source))
    proxies = getproxies_environment()
    yield from ((f"{_PROXY} {scheme}", proxies[scheme]) for scheme in ("http", "https", "all") if scheme in proxies)


def _of_source(settings: Settings, source: str, mapping: dict[str, Any] | None) -> Iterator[tuple[str, object]]:
    """Give a source's mapping, each variable that decides which host it is fetched from, and its other inputs.

    Those are its reader's code and the variables that are not named as keys. Only their digest is kept.
    """
    setting = settings.address_setting(source)
    addresses = [settings.variable(setting), *(str((mapping or {}).get(key, "")) for key in ("url", "history_url"))]
    hosts = "".join(found[0] for address in addresses if (found := _BEFORE_THE_PATH.match(address)))
    of_bucket = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3") if "s3://" in hosts.lower() else ()
    for name in (setting, *of_bucket, *secret_names(re.sub(r"[^/@]*@", "", hosts))):
        if value := settings.variable(name):
            yield f"{_ADDRESS} {source} {name}", value
    if mapping:
        yield f"{_MAPPING} {source}", mapping
        variables = [
            name
            for name in secret_names(json.dumps(mapping, default=str))
            if ":" not in name and not is_secret_name(name)
        ]
        if inputs := [*map(settings.variable, variables), *_code_of(mapping.get("reader"), settings.providers)]:
            yield f"{_INPUTS} {source}", _digest(inputs)


def _code_of(reader: object, providers: Path | None) -> list[bytes]:
    """Read the files of a mapping's own reader, without importing it."""
    folders = [*sys.path, *([str(providers.expanduser().absolute().parent)] if providers else [])]
    if not (reader and (spec := PathFinder.find_spec(str(reader).partition(":")[0].partition(".")[0], folders))):
        return []
    files = sorted(file for folder in spec.submodule_search_locations or () for file in Path(folder).rglob("*.py"))
    return [file.read_bytes() for file in files or map(Path, filter(None, [spec.origin]))]


def _as_typed(value: object) -> str:
    """Write a setting's value as a person would type it."""
    if isinstance(value, dict):
        sizes = {
            name: "..".join(map(str, size)) if isinstance(size, tuple) else size or "off"
            for name, size in value.items()
        }
        return ", ".join(f"{name}={size}" for name, size in sorted(sizes.items()))
    if isinstance(value, tuple):
        return ", ".join("/".join(each) if isinstance(each, tuple) else str(each) for each in value)
    return str(value)


def _entry(value: object) -> Entry:
    def written(is_certain: bool) -> str:
        shown = _masked(value, is_certain)
        return shown if isinstance(shown, str) else json.dumps(shown, default=str, sort_keys=is_certain)

    whole = value if isinstance(value, str) else json.dumps(value, default=str)
    return Entry(text=written(is_certain=False), digest=_digest(written(is_certain=True)), value=whole)


def _masked(value: object, is_certain: bool, path: tuple[str, ...] = ("", "")) -> object:
    """Mask whatever may be a secret in a value or, with `is_certain`, only what is named as one.

    `path` has the keys that lead to the value. A `${NAME}` is not itself a secret.
    """
    if isinstance(value, dict):
        return {key: _masked(each, is_certain, (*path, key)) for key, each in value.items()}
    if isinstance(value, list):
        return [_masked(each, is_certain, path) for each in value]
    if isinstance(value, str) and re.match(r"(?i)(https?|socks\w*)://", value):
        found = surely_in_address(value) if is_certain else in_address(value)
        for secret in sorted((each for each in found if "{" not in each), key=len, reverse=True):
            value = re.sub("|".join(re.escape(each) for each in (secret, quote(secret, safe=""))), MASK, value)
        return value
    literal = re.sub(r"(^\w+ )?\$\{[^}]*\}", "", str(value))
    is_named = bool({"headers", "query", "body", "auth"} & set(path[:-1])) and is_secret_name(path[-1])
    is_header = path[-2] == "headers" and path[-1].lower() not in _PLAIN_HEADERS
    may_be_one = (
        is_header or (path[-1] == "body" and re.search(f"(?i){SECRET_NAME}", literal)) or masked(literal) != literal
    )
    return MASK if literal and (is_named or (may_be_one and not is_certain)) else value


def _digest(value: object) -> str:
    return sha256(repr(value).encode()).hexdigest()[:16]
