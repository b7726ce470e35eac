"""Downloads a source's whole reply, page after page, with its secrets, dates and login filled in."""

import json
import math
import re
import time
from base64 import b64encode
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from email.utils import parsedate_to_datetime
from functools import partial
from urllib.parse import parse_qsl, quote, urlencode
from xml.sax.saxutils import escape as escape_xml

import httpx
from pydantic import JsonValue

from brp.core.errors import PAUSES_SECONDS, Code, NoRatesError, PlatformError, TransientError
from brp.core.secrets import is_secret_name, keep_masked, surely_in_address
from brp.files.containers import check_bytes, join_pages, join_replies
from brp.sources import endpoint, http, replies
from brp.sources.endpoint import Basic, Bearer, Endpoint, OAuth2, Window
from brp.sources.replies import next_page, words_of_refusal
from brp.sources.source import Receipt, Source

_NOT_MODIFIED, _UNAUTHORISED, _NOT_FOUND = 304, 401, 404

FORM = "application/x-www-form-urlencoded"
Parameter = tuple[str, str | int]

_MARGIN_SECONDS = 30
"""A token is replaced this long before it is due to expire."""
_tokens: dict[str, tuple[str, float]] = {}
"""This holds each token and its expiry on the monotonic clock, by the request that gave it. None is ever stored."""


@dataclass(repr=False)
class Filler:
    """A filler fills the gaps of one request, and keeps the secrets that it has used."""

    look_up: Callable[[str], str]
    window: Window | None
    currency: str = ""
    values: dict[str, str] = field(default_factory=dict)

    def text(self, template: str, escape: Callable[[str], str] = lambda text: text) -> str:
        return endpoint.fill(template, self.window, self._secret, escape, self.currency)

    def address(self, template: str) -> httpx.URL:
        """Fill an address. A secret is percent-encoded, unless it is the start of the address."""
        start, rest = re.split(r"(?<=\})", template, maxsplit=1) if template.startswith("${") else ("", template)
        url = self.text(start) + self.text(rest, lambda secret: quote(secret, safe=":"))
        http.redacted(url)  # It refuses anything but an http or https address.
        try:
            return httpx.URL(url)
        except httpx.InvalidURL:
            raise PlatformError(Code.SETTING_INVALID, "a source's address is not a valid URL") from None

    def tree(self, node: JsonValue) -> JsonValue:
        if isinstance(node, dict):
            return {key: self.tree(value) for key, value in node.items()}
        if isinstance(node, list):
            return [self.tree(item) for item in node]
        return self.text(node) if isinstance(node, str) else node

    @property
    def secrets(self) -> set[str]:
        return {value for value in self.values.values() if not re.match("(?i)https?://", value)}

    def _secret(self, name: str) -> str:
        if name not in self.values:
            self.values[name] = self.look_up(name)
        return self.values[name]


@dataclass
class Download:
    """A download is one request of one source, with all of its pages."""

    source: Source
    filler: Filler
    timeout_seconds: float
    code_for: Callable[[int | None], Code] = http.source_fault
    may_be_absent: bool = False
    """If true, a 404 or an empty reply only means that the provider has no rates for these dates."""
    is_whole: bool = True
    """This stays true while every reply proves that none of it is missing."""

    def run(self, last: Receipt) -> tuple[bytes | None, Receipt]:
        """Give the reply and its receipt. The reply is None if it is the same as that of the `last` receipt."""
        if not self.source.endpoint.currencies:
            return self._reply(last)
        receipt, found = Receipt(last.request_key, last.window), dict[str, bytes]()
        for currency in self.source.endpoint.currencies:
            self.filler.currency = currency
            try:
                found[currency] = self._reply(receipt)[0] or b""
            except NoRatesError:
                found[currency] = b""
            except PlatformError as error:
                error.cause += f", for {currency}"
                raise
            check_bytes(sum(map(len, found.values())), "the download")
        return join_replies(found), receipt

    def _reply(self, last: Receipt) -> tuple[bytes | None, Receipt]:
        first = build(self.source.endpoint, self.filler, replies.first_parameter(self.source.endpoint))
        conditions = _conditions(last) if first.method == "GET" else {}
        expected = [_NOT_MODIFIED] * bool(conditions) + [_NOT_FOUND] * self.may_be_absent
        reply = self._ask(replace(first, headers={**first.headers, **conditions}), first.url, expected)
        if reply.status == _NOT_MODIFIED:
            return None, last
        if self.may_be_absent and (reply.status == _NOT_FOUND or not reply.data.strip()):
            raise NoRatesError(
                Code.NO_GOOD_ROWS, f"the answer was {reply.status}, with no rates", Code.SOURCE_REFUSED.value
            )
        pages = self._pages(first, reply)
        # That the first page is unchanged would say nothing about the others.
        validators = _validators(reply.response.headers) if len(pages) == 1 else {}
        return join_pages(pages), Receipt(last.request_key, last.window, **validators)

    def _pages(self, first: http.Request, reply: http.Reply) -> list[bytes]:
        endpoint, pages, read = self.source.endpoint, [reply.data], list[replies.Page]()
        while True:
            self.is_whole &= reply.is_whole
            if replies.needs_reading(endpoint) and self.source.read_page:
                read.append(self.source.read_page(pages[-1], len(read), sum(page.rows for page in read)))
            link = reply.response.links.get("next", {}).get("url")
            following = (next_page(endpoint, read) if read else None) or (replies.NextPage(link) if link else None)
            if not following:
                return pages
            if len(pages) == endpoint.max_pages:
                raise replies.too_many_pages(endpoint)
            try:
                reply = self._later_page(first, reply, following)
            except PlatformError as error:
                error.cause += f", for page {len(pages) + 1}"
                raise
            if reply.status == _NOT_FOUND:
                return pages
            if reply.data in pages:
                raise replies.repeated_page()
            pages.append(reply.data)
            check_bytes(sum(map(len, pages)), "the download")

    def _later_page(self, first: http.Request, last: http.Reply, following: replies.NextPage) -> http.Reply:
        """Ask for a later page, and retry it alone, so that a passing fault does not cost the pages before it."""
        request = build(self.source.endpoint, self.filler, following.parameter) if following.parameter else first
        address = _address(first, last, following.address) if following.address else request.url
        # Some vendors answer 404 for the number after their last page.
        expected = [_NOT_FOUND] * bool(following.parameter and replies.first_parameter(self.source.endpoint))
        for pause in PAUSES_SECONDS:
            try:
                return self._ask(request, address, expected, is_later=True)
            except TransientError:
                time.sleep(pause)
        return self._ask(request, address, expected, is_later=True)

    def _ask(
        self, request: http.Request, address: httpx.URL, expected: list[int] | None = None, is_later: bool = False
    ) -> http.Reply:
        """Log in, and send a request to an address. A token that is refused is replaced once."""
        endpoint, expected = self.source.endpoint, expected or []
        send = partial(http.send, timeout_seconds=self.timeout_seconds, code_for=self.code_for)
        if is_later or self.filler.window or self.filler.currency:
            request = replace(request, pause_seconds=60 / endpoint.requests_per_minute)
        log_in = partial(logged_in, request, endpoint.auth, self.filler, send)
        if isinstance(endpoint.auth, OAuth2):
            reply = send(log_in().moved_to(address), expected=[*expected, _UNAUTHORISED])
            if reply.status != _UNAUTHORISED:
                return reply
        return send(log_in(afresh=True).moved_to(address), expected=expected)


def _address(first: http.Request, last: http.Reply, link: str) -> httpx.URL:
    """Resolve a link to the next page. Vendors leave the key out of their links, so their own host gets it again."""
    try:
        url = last.response.url.join(link)
    except httpx.InvalidURL:
        raise PlatformError(Code.PAGES_UNREAD, "the link to the next page is not an address") from None
    if (url.scheme, url.netloc) != (first.url.scheme, first.url.netloc):
        return url
    keys = {
        name: value for name, value in first.url.params.items() if value in first.secrets and name not in url.params
    }
    return with_parameters(url, keys)


def _conditions(last: Receipt) -> dict[str, str]:
    conditions = {"if-none-match": last.etag, "if-modified-since": last.last_modified}
    return {name: value for name, value in conditions.items() if value}


def _validators(headers: httpx.Headers) -> dict[str, str]:
    """Keep what can show that a reply is unchanged. A time cannot, if the file may change again in the same second."""
    found = {"etag": headers.get("ETag", ""), "last_modified": headers.get("Last-Modified", "")}
    try:
        if "Date" in headers and parsedate_to_datetime(found["last_modified"]) >= parsedate_to_datetime(
            headers["Date"]
        ):
            del found["last_modified"]
    except (ValueError, TypeError):
        del found["last_modified"]
    return {name: value for name, value in found.items() if value and value.isascii()}


def build(endpoint: Endpoint, filler: Filler, parameter: Parameter | None = None) -> http.Request:
    """Build a request, apart from its login. A page's `parameter` goes in a body that has keys, or in the query."""
    url = filler.address((endpoint.dated_url if filler.window else endpoint.url) or "")
    query = {
        name: filler.tree([*texts] if isinstance(texts, list) else texts) for name, texts in endpoint.query.items()
    }
    keys = filler.tree(endpoint.body) if isinstance(endpoint.body, dict) else None
    if parameter:
        (keys if isinstance(keys, dict) else query)[parameter[0]] = parameter[1]
    url = with_parameters(url, query)
    headers = httpx.Headers({name: header_value(name, filler.text(text)) for name, text in endpoint.headers.items()})
    body = _body(endpoint.body, keys, filler, headers)

    # A key that was typed into the mapping is kept as safe as one that it names.
    named = [*headers.items(), *(keys.items() if isinstance(keys, dict) else ())]
    typed = {str(value).split()[-1] for name, value in named if str(value).strip() and is_secret_name(name)}
    secrets = filler.secrets | typed | surely_in_address(str(url))
    keep_masked(secrets)
    method = endpoint.method or ("GET" if body is None else "POST")
    request = http.Request(url.copy_with(userinfo=b""), method, dict(headers), body, frozenset(secrets))
    return with_basic_login(request, url.username, url.password) if url.userinfo else request


def with_parameters(url: httpx.URL, parameters: Mapping[str, JsonValue]) -> httpx.URL:
    """Set some parameters of an address, and leave the others spelled exactly as they were."""
    if not parameters:
        return url
    kept = [
        part for part in url.query.decode().split("&") if part and not dict(parse_qsl(part, True)).keys() & parameters
    ]
    return url.copy_with(query="&".join([*kept, urlencode(parameters, doseq=True, safe=",")]).encode())


def with_basic_login(request: http.Request, user: str, password: str) -> http.Request:
    keep_masked([password or user])
    logged_in = with_login(request, "Basic", b64encode(f"{user}:{password}".encode()).decode())
    return replace(logged_in, secrets=logged_in.secrets | {password or user})


def with_login(request: http.Request, scheme: str, token: str) -> http.Request:
    keep_masked([token])
    headers = {**request.headers, "authorization": f"{scheme} {header_value('Authorization', token)}"}
    return replace(request, headers=headers, secrets=request.secrets | {token})


def header_value(name: str, value: str) -> str:
    if not (value.isascii() and value.isprintable()):
        cause = f"the header {name} would have a line break or a character that is not ASCII"
        raise PlatformError(Code.SETTING_INVALID, cause, "Check its secret, which may have been pasted with more.")
    return value.strip()


def _body(template: object, keys: JsonValue, filler: Filler, headers: httpx.Headers) -> bytes | None:
    """Write the body, and name its type in the headers if they do not. A secret is escaped to suit that type."""
    if isinstance(keys, dict):
        is_form = FORM in headers.setdefault("content-type", "application/json")
        return (urlencode(keys, doseq=True) if is_form else json.dumps(keys)).encode()
    if not isinstance(template, str):
        return None
    if template.lstrip().startswith("<"):
        headers.setdefault("content-type", "text/xml; charset=utf-8")
        return filler.text(template, lambda secret: escape_xml(secret, {'"': "&quot;"})).encode()
    if template.lstrip().startswith(("{", "[")):
        headers.setdefault("content-type", "application/json")
        return filler.text(template, lambda secret: json.dumps(secret)[1:-1]).encode()
    headers.setdefault("content-type", FORM)
    return filler.text(template, lambda secret: quote(secret, safe="")).encode()


def logged_in(
    request: http.Request,
    auth: Basic | Bearer | OAuth2 | None,
    filler: Filler,
    send: Callable[[http.Request], http.Reply],
    afresh: bool = False,
) -> http.Request:
    """Give the request with its login. With `afresh`, an OAuth2 token is fetched even if the last has not expired."""
    match auth:
        case Basic():
            return with_basic_login(request, filler.text(auth.user), filler.text(auth.password))
        case Bearer():
            return with_login(request, "Bearer", filler.text(auth.token))
        case OAuth2():
            return with_login(request, "Bearer", _token(_token_request(auth, filler), send, afresh))
    return request


def _token_request(auth: OAuth2, filler: Filler) -> http.Request:
    client_id, secret = filler.text(auth.client_id), filler.text(auth.client_secret)
    keep_masked([secret])
    form = {"grant_type": "client_credentials"}
    form |= {name: filler.text(text) for name, text in (("scope", auth.scope), ("audience", auth.audience)) if text}
    form |= {"client_id": client_id, "client_secret": secret} if auth.send_as == "body" else {}
    headers = {"content-type": FORM, "accept": "application/json"}
    request = http.Request(
        filler.address(auth.token_url), "POST", headers, urlencode(form).encode(), frozenset([secret])
    )
    return request if auth.send_as == "body" else with_basic_login(request, client_id, secret)


def _token(request: http.Request, send: Callable[[http.Request], http.Reply], afresh: bool) -> str:
    key = repr((str(request.url), request.headers, request.body))
    if afresh or key not in _tokens or _tokens[key][1] < time.monotonic():
        data = send(request).data
        try:
            reply = json.loads(data)
            token, life = reply["access_token"].strip(), float(reply.get("expires_in") or math.inf)
        except (ValueError, LookupError, TypeError, AttributeError):
            words = words_of_refusal(data)
            cause = f"{http.redacted(str(request.url))} gave no access_token" + (f" ({words})" if words else "")
            raise PlatformError(Code.SOURCE_REFUSED, cause, "Check token_url and the client's credentials.") from None
        _tokens[key] = token, time.monotonic() + life - _MARGIN_SECONDS
    return _tokens[key][0]
