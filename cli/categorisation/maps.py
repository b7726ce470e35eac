"""The merchants' maps."""

from decimal import Decimal

from brp.bootstrap import bootstrap
from brp.domain.errors import Code, PlatformError
from cli.output import Format, print_rows


def maps() -> None:
    """Put a map in S3 for each location of BRP_MERCHANT_DIRECTORY that has none, and print it with their paths."""
    from brp.adapters.files import read_file
    from brp.categorisation.directory import COLUMNS, read_directory
    from brp.categorisation.maps import make_map

    if not (settings := bootstrap().settings).merchant_directory:
        raise PlatformError(Code.ENV_MISSING, "maps need BRP_MERCHANT_DIRECTORY")
    rows = read_directory(read_file(settings.merchant_directory))
    for row in rows:
        if row["location"] and row["latitude"] and not row["map_path"]:
            row["map_path"] = make_map(settings, row)
        row |= {name: row[name] and Decimal(row[name]) for name in ("latitude", "longitude")}
    print_rows(rows, COLUMNS, Format.CSV)
