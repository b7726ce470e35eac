"""Reads what a vendor's reply says about itself: that it is an error, or how to ask for its next page."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from textwrap import shorten
from typing import Literal, NamedTuple

from brp.core.errors import Code, PlatformError
from brp.core.text import counted, decode
from brp.files.tables import label
from brp.files.trees import Node, cell_of, flatten, is_plain, is_tree, look_up, read_tree
from brp.sources.endpoint import Endpoint

_LONGEST_QUOTATION = 400
_NOTHING = ("", "0", "false", "null", "none")
_ERROR_KEY = "errors?|errormessage|errormsg|fault"
_WORDS_KEY = r"\w*(error|fault|message)\w*|(err)?msg|note|info(rmation)?|description|details?|reason|title"
_FAILED = {"success": "false", "ok": "false", "status": "error|fail|failed|failure", "result": "error"}

_NEXT = r"(odata)?next(page|cursor|position|offset)?(url|link|href|uri|token|number)?|continuation(token)?"
_HAS_MORE = "has(more|next)(pages?|results|data)?|more|istruncated"
_PAGE_COUNT = "totalpages?|pages|pagecount|pagetotal|lastpage|num(berof)?pages"
_ROW_COUNT = "(odata)?count|total(count|records?|results?|rows|items|elements|entries)?|recordcount"
_ENVELOPES = "|meta(data)?|pag(ination|ing|e|einfo)|links?|results?|data|header|response|info|.*result"
"""A count is taken to be of the whole reply only at the top, or in an object with one of these names."""


def words_of_error(root: Node, path: str | None, ignored: Collection[str]) -> str | None:
    """Give the words of the error that a reply states, at the mapping's `path` or else under one of the usual keys."""
    if path:
        words = " ".join(_words(value_at(root, path)))
        return words if words.lower() not in _NOTHING else None
    top = {key: value for key, value in root.items() if label(key) not in ignored} if isinstance(root, dict) else {}
    for key, value in top.items():
        is_failed = (
            label(key) in _FAILED and is_plain(value) and re.fullmatch(_FAILED[label(key)], cell_of(value).lower())
        )
        if is_failed or (re.fullmatch(_ERROR_KEY, label(key)) and _is_error(value)):
            return words_in(root) or f"{key} is {cell_of(value)}"
    return None


def vendor_error(words: str) -> PlatformError:
    return PlatformError(Code.VENDOR_ERROR, f"the provider says: {_quoted(words)}")


def words_in(root: Node) -> str:
    """Gather whatever a reply says in words, such as an error's code and its message."""
    found: list[str] = []
    for key, value in root.items() if isinstance(root, dict) else ():
        if re.fullmatch(_WORDS_KEY, label(key)):
            found += _words(value)
        elif isinstance(value, dict):
            found.append(words_in(value))
    return "; ".join(word for word in dict.fromkeys(found) if word.lower() not in (*_NOTHING, "true"))


def has_data(node: Node) -> bool:
    """Say whether a reply has a decimal number anywhere in it, as one that is only a message has not."""
    return any(re.fullmatch(r"-?[0-9]+[.,][0-9]+", word) for word in _words(node))


def words_of_refusal(data: bytes) -> str:
    """Give the words in the body of an unsuccessful answer. A web page has none that are worth showing."""
    with suppress(PlatformError):
        if is_tree(data):
            return _quoted(words_in(read_tree(data)))
        if b"<" not in data and b"\0" not in data:
            return _quoted(decode(data))
    return ""


def value_at(root: Node, path: str) -> Node:
    """Give the value at a path, or None if there is none. An XML path may leave out the root element."""
    for node in [root, *root.values()] if isinstance(root, dict) and len(root) == 1 else [root]:
        with suppress(LookupError):
            return look_up(node, path)
        if nested := [text for name, text in flatten(node).items() if name.lower().startswith(f"{path.lower()}.")]:
            return nested
    return None


class Sign(NamedTuple):
    """A sign is a key by which a page says whether others follow."""

    text: str
    kind: Literal["link", "promise", "total", "count"]
    """A link may lead to an empty page, and a promise such as `has_more` may not. A count may be of one page alone."""
    means_more: bool


def signs_of_pages(root: Node, ignored: Collection[str], pages_read: int, rows_read: int) -> list[Sign]:
    """Find what the last page that was read says about others."""
    signs = []
    for name, text in flatten(root).items():
        *outer, key = map(label, name.replace("@odata.", "odata").split("."))
        number = int(text) if re.fullmatch("[0-9]{1,12}", text) else None
        is_of_reply = len(outer) < 2 or re.fullmatch(_ENVELOPES, outer[-1])
        if label(name) in ignored or key in ignored:
            continue
        if re.fullmatch(f"{_NEXT}|{_HAS_MORE}", key) or (outer[-1:] == ["next"] and key in ("href", "url")):
            signs.append(
                Sign(name, "promise" if re.fullmatch(_HAS_MORE, key) else "link", text.lower() not in _NOTHING)
            )
        elif number is not None and is_of_reply and re.fullmatch(_PAGE_COUNT, key):
            signs.append(Sign(f"{name} {number}", "total", number > pages_read))
        elif number is not None and is_of_reply and re.fullmatch(_ROW_COUNT, key):
            signs.append(Sign(f"{name} {number}", "count" if name == "count" else "total", number > rows_read))
    return signs


def _is_error(value: Node) -> bool:
    """Tell an error from the placeholders that stand for none, such as an empty list or a code of 0."""
    if isinstance(value, dict) and cell_of(value.get("code")) in ("0", "200"):
        return False
    return any(word.lower() not in _NOTHING for word in _words(value))


def _words(node: Node) -> list[str]:
    if is_plain(node):
        return [cell_of(node)]
    return [word for item in (node.values() if isinstance(node, dict) else node) for word in _words(item)]


def _quoted(words: str) -> str:
    """Cut a long text between words, so that no secret in it is cut in two and escapes masking."""
    return shorten(words, _LONGEST_QUOTATION, placeholder="...", break_on_hyphens=False)


@dataclass(frozen=True)
class Page:
    """A page is one reply, as far as paging needs to understand it."""

    root: Node
    """This is the reply's JSON or XML. It is None for a table."""
    rows: int
    is_last: bool
    """If true, the reply itself says that no more follow."""


@dataclass(frozen=True)
class NextPage:
    """This asks for the next page: at an address, or with a parameter added to the first request."""

    address: str | None = None
    parameter: tuple[str, str | int] | None = None


def first_parameter(endpoint: Endpoint) -> tuple[str, int] | None:
    if endpoint.page_parameter and not endpoint.next_cursor:
        return endpoint.page_parameter, endpoint.first_page
    return (endpoint.offset_parameter, 0) if endpoint.offset_parameter else None


def needs_reading(endpoint: Endpoint) -> bool:
    """Say whether a reply must be read to learn if it has another page."""
    return bool(endpoint.next_page or endpoint.page_parameter or endpoint.offset_parameter)


def next_page(endpoint: Endpoint, pages: list[Page]) -> NextPage | None:
    """Give the way to the page after these, or None if they are all that there is."""
    page = pages[-1]
    if endpoint.next_page:
        return NextPage(address=address) if (address := pointer(page.root, endpoint.next_page)) else None
    if endpoint.next_cursor and endpoint.page_parameter:
        cursor = pointer(page.root, endpoint.next_cursor)
        return NextPage(parameter=(endpoint.page_parameter, cursor)) if cursor and not page.is_last else None
    if page.is_last or not page.rows or not (first := first_parameter(endpoint)):
        return None
    name, start = first
    return NextPage(
        parameter=(name, sum(each.rows for each in pages) if endpoint.offset_parameter else start + len(pages))
    )


def pointer(root: Node, path: str) -> str | None:
    """Give the address or the cursor at a path, or None if the reply has none there."""
    value = value_at(root, path)
    if not is_plain(value):
        raise PlatformError(Code.MAPPING_INVALID, f"{path} leads to several values, and not to one address or cursor")
    return None if value is False else cell_of(value) or None


def too_many_pages(endpoint: Endpoint) -> PlatformError:
    cause = f"the reply goes on past the limit of {counted(endpoint.max_pages, 'page')}"
    return PlatformError(Code.PAGES_UNREAD, cause, "Raise max_pages, or ask for less with window_days.")


def repeated_page() -> PlatformError:
    cause = "the provider gave the same page twice, so its later pages may not have been read"
    return PlatformError(Code.PAGES_UNREAD, cause, "Check the mapping's keys for pages against the provider's manual.")
