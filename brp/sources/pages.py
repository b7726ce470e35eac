"""Finds the tables that a mapping means in each page of a reply, and refuses a reply that lacks pages."""

import re
from dataclasses import replace
from functools import partial

import polars as pl

from brp.core.errors import Code, NoRatesError, PlatformError
from brp.core.text import counted, listed
from brp.datasets.catalogue import DATASETS
from brp.files import containers, sdmx
from brp.files.cells import LIKE_A_RATE
from brp.files.containers import split_pages
from brp.files.records import list_paths, numbers_outside, record_paths, tree_table
from brp.files.tables import Reader, Table, find_headless_table, find_tables, label, reader_table
from brp.files.trees import Node, is_tree, read_tree
from brp.sources import replies
from brp.sources.headings import as_mapped, describe_header, is_header, layouts, needs_no_header
from brp.sources.mapping import ProviderMapping
from brp.sources.replies import signs_of_pages

_MEND_THE_MAPPING = "Check the file, and then `records` and `columns` in the mapping."


def read_page(
    mapping: ProviderMapping, reader: Reader | None, data: bytes, pages_before: int, rows_before: int
) -> replies.Page:
    """Read one page as it arrives, to learn whether to ask for another."""
    root, tables = find_mapped_tables(mapping, data, reader) if data.strip() else (None, [])
    rows = sum(table.body.height for table in tables)
    signs = _signs(mapping, root, pages_before + 1, rows_before + rows)
    is_last = not any(sign.means_more for sign in signs) and any(sign.kind != "count" for sign in signs)
    return replies.Page(root, rows, is_last)


def read_all_pages(mapping: ProviderMapping, reader: Reader | None, data: bytes) -> list[Table]:
    """Give the tables of every page. If there are several, each row's location names its page."""
    pages, tables, root = split_pages(data), list[Table](), None
    for number, page in enumerate(pages, 1):
        before = root
        root, found = find_mapped_tables(mapping, page, reader) if number == 1 or page.strip() else (None, [])
        location = pl.lit(f"page {number}, " if len(pages) > 1 else "") + pl.col("location")
        tables += [replace(table, body=table.body.with_columns(location=location)) for table in found]
    rows = sum(table.body.height for table in tables)
    more = [sign for sign in _signs(mapping, root, len(pages), rows) if sign.means_more]
    if mapping.page_parameter and not found:  # An empty page is the end, even if it points on, unless a count is short.
        more = [sign for sign in more if sign.kind in ("total", "count")]
    if len(pages) > 1 and not found:
        more += [
            sign for sign in _signs(mapping, before, len(pages), rows) if sign.means_more and sign.kind == "promise"
        ]
    if more:
        cause = (
            f"the reply has {more[0].text}, but only {counted(len(pages), 'page')} with {counted(rows, 'record')} came"
        )
        remedy = f"{Code.PAGES_UNREAD.value} If that key is not about pages, list it under `ignore`."
        raise PlatformError(Code.PAGES_UNREAD, cause, remedy)
    return tables


def _signs(mapping: ProviderMapping, root: Node, pages_read: int, rows_read: int) -> list[replies.Sign]:
    signs = signs_of_pages(root, set(map(label, mapping.ignore)), pages_read, rows_read)
    if mapping.next_page:
        signs.append(replies.Sign(mapping.next_page, "link", replies.pointer(root, mapping.next_page) is not None))
    return signs


def find_mapped_tables(mapping: ProviderMapping, data: bytes, reader: Reader | None) -> tuple[Node, list[Table]]:
    """Give a file's JSON or XML, if it is either, and its tables. A sound reply with no records has no table."""
    root, data = None, data if reader else containers.unzip(data)
    if reader:
        tables = [_own_table(mapping, data, reader)]
    elif is_tree(data):
        root = read_tree(data)
        tables = _tree_tables(mapping, root)
    elif needs_no_header(mapping) and (
        table := find_headless_table(data, lambda row: any(re.match(LIKE_A_RATE, cell) for cell in row))
    ):
        tables = [replace(table, header=[""] * len(table.header))]
    else:
        has_percentages = bool(DATASETS[mapping.dataset].in_percent)
        fits = partial(_fits_any, layouts(mapping))
        try:
            found = find_tables(data, fits, describe_header(mapping), has_percentages, bool(mapping.across))
        except PlatformError as error:
            raise _without_a_name(mapping, data, error) or error from None
        tables = list(map(sdmx.plain_table, found))
    return root, [_headed_as_mapped(mapping, table) for table in tables]


def _headed_as_mapped(mapping: ProviderMapping, table: Table) -> Table:
    header = as_mapped(mapping, table.header)
    ignored = frozenset(index for index, cell in enumerate(table.header) if cell and not header[index])
    return replace(table, header=header, ignored=ignored)


def _fits_any(mappings: list[ProviderMapping], row: list[str]) -> bool:
    return any(is_header(mapping, sdmx.plain_header(row)) for mapping in mappings)


def _without_a_name(mapping: ProviderMapping, data: bytes, error: PlatformError) -> PlatformError | None:
    """Give a better error for a table that lacks nothing but the name of its curve, its benchmark or its pair."""
    dataset = DATASETS[mapping.dataset]
    if error.code is not Code.FILE_UNRECOGNISED or mapping.columns or mapping.constants:
        return None
    field = "pair" if dataset.is_of_pairs else dataset.series[0]
    try:
        find_tables(data, partial(_fits_any, layouts(mapping.model_copy(update={"constants": {field: ""}}))), "")
    except PlatformError:
        return None
    example = "NZD/USD" if dataset.is_of_pairs else next(iter(dataset.names or ["NZD_OIS"]))
    remedy = f"Add a {field} column, or name it for the whole file, as in --series {example}."
    remedy += " If the source has a mapping, name it there under constants."
    return PlatformError(Code.FILE_UNRECOGNISED, f"{error.cause}; nothing says which {field} it is for", remedy)


def _own_table(mapping: ProviderMapping, data: bytes, reader: Reader) -> Table:
    table = reader_table(reader, str(mapping.reader), data)
    if not _fits_any(layouts(mapping), table.header):
        cause = f"the reader {mapping.reader} gives {', '.join(table.header)}, not {describe_header(mapping)}"
        raise PlatformError(Code.MAPPING_INVALID, cause, "Correct the reader's keys, or name them in `columns`.")
    return table


def _tree_tables(mapping: ProviderMapping, root: Node) -> list[Table]:
    """Read the first of the mapping's paths that leads to records with its headings."""
    if words := replies.words_of_error(root, mapping.error, set(map(label, mapping.ignore))):
        error = replies.vendor_error(words)
        if mapping.no_rates_error and re.search(mapping.no_rates_error, words):
            raise NoRatesError(error.code, error.cause)
        raise error
    wanted = [*(name for names in mapping.headings.values() for name in names), *mapping.where, *mapping.not_after]
    wanted += filter(None, [mapping.published_at])
    if sdmx.is_sdmx_json(root) and not mapping.paths:
        found = [tree_table(sdmx.json_observations(root), ".")]
    else:
        found = [tree_table(root, path, wanted) for path in mapping.paths]
    tables = [table for table in found if table]
    if fitting := [table for table in tables if table.body.height and _fits_any(layouts(mapping), table.header)]:
        return [sdmx.plain_table(replace(fitting[0], notes=numbers_outside(root, fitting[0])))]
    if any(table.body.is_empty() for table in tables):
        return []
    raise _misfit(mapping, root, tables)


def _misfit(mapping: ProviderMapping, root: Node, tables: list[Table]) -> PlatformError:
    """Say what a reply has, in place of what the mapping expects."""
    if tables:
        headings = listed([*tables[0].header, *([] if sdmx.is_sdmx_json(root) else list_paths(root))], most=60)
        cause = f"the records do not have {describe_header(mapping)}; they have {headings}"
        return PlatformError(Code.FILE_UNRECOGNISED, cause, _MEND_THE_MAPPING)
    words, paths = replies.words_in(root), listed(record_paths(root), most=12)
    if words and not replies.has_data(root):
        return replies.vendor_error(words)
    if mapping.paths:
        cause = f"the file has no records at {' or '.join(mapping.paths)}; its paths are {paths}"
        return PlatformError(Code.FILE_UNRECOGNISED, cause, _MEND_THE_MAPPING)
    cause = f"the file is JSON or XML, not a table of rates; its paths are {paths}"
    return PlatformError(
        Code.FILE_UNRECOGNISED, cause, "Give the path to its rates as `records` in a mapping. `brp map` proposes one."
    )
