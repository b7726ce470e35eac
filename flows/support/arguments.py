"""The `--source NAME FILE...` arguments of `python -m flows.NAME`."""

from argparse import ArgumentParser

from domain.calendars import Calendar
from domain.errors import UsageError
from domain.rows import printable
from domain.sources.registry import LoadRequest
from domain.sources.source import TABLE

_FOR_ANY_SOURCE = ("day_first", "decimal_mark", "daily_rates", "reason")


def parse_loads(flow: str, description: str | None) -> list[LoadRequest]:
    parser = ArgumentParser(prog=f"python -m flows.{flow}", description=description, allow_abbrev=False)
    help_on = {name: field.description for name, field in LoadRequest.model_fields.items()}
    parser.add_argument(
        "--source",
        nargs="+",
        action="append",
        default=[],
        metavar=("NAME", "FILE"),
        help=f"{help_on['source']} With no file it is downloaded. May be repeated.",
    )
    for name in ("dataset", "provider", "timezone"):
        parser.add_argument(f"--{name}", help=help_on[name])
    parser.add_argument("--calendar", choices=[calendar.value for calendar in Calendar], help=help_on["calendar"])
    parser.add_argument("--day-first", action="store_const", const=True, help="01/02/2026 is in February.")
    parser.add_argument("--month-first", action="store_const", const=False, dest="day_first", help="It is in January.")
    parser.add_argument("--decimal-mark", choices=["point", "comma"], help=help_on["decimal_mark"])
    parser.add_argument("--daily-rates", action="store_const", const=True, help=help_on["daily_rates"])
    parser.add_argument("--reason", help=help_on["reason"])

    arguments, unknown = parser.parse_known_args()
    if unknown:  # argparse would print a stray file's name with its escape codes.
        parser.error(f"unrecognized arguments: {printable(' '.join(unknown))}")
    options = {name: value for name, value in vars(arguments).items() if value is not None}
    sources = options.pop("source")
    if options and not sources:
        raise UsageError(f"--{min(options).replace('_', '-')} describes a file, and no --source is given")
    has_table = any(name.lower() == TABLE for name, *_ in sources)
    shared = {name: value for name, value in options.items() if name in _FOR_ANY_SOURCE}
    return [
        LoadRequest(source=name, files=files, **(shared if has_table and name.lower() != TABLE else options))
        for name, *files in sources
    ]
