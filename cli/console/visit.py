"""One request to the console: who it is from, what it asks for, and the ways to answer it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import cached_property
from secrets import token_hex
from typing import TypeVar
from urllib.parse import urlencode
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from markupsafe import Markup, escape
from starlette.responses import HTMLResponse, RedirectResponse, Response

from brp import sample
from brp.bootstrap import Platform
from brp.core.errors import UsageError
from brp.core.secrets import masked_value
from brp.core.text import Row, minute
from brp.core.vocabulary import EARLIEST, LATEST
from brp.warehouse.session import Session
from cli.console.access import require_sign_in_policy
from cli.console.people import Notice, Person, Role, Upload
from cli.console.rendering import PAGE_SIZE, ListPage, render

T = TypeVar("T")


@dataclass(frozen=True)
class Visit:
    own: Platform
    """This is the platform as the console's own settings describe it."""
    person: Person
    fields: Mapping[str, str]
    """These are the parts of the address and, for a form that was sent, its fields."""
    upload: Upload | None = None
    path: str = "/"

    @cached_property
    def platform(self) -> Platform:
        """Give the platform under the policy that is in force now, acting as this person."""
        governed = self.own.under_policy()
        if self.person.is_signed_in:
            require_sign_in_policy(self.own, governed)
        return replace(governed, signer=self.person.identity, may_approve=self.person.role is Role.APPROVER)

    @cached_property
    def shown(self) -> Platform:
        """Give the platform whose rates are shown: the user's own or, until they have any, the bundled sample's."""
        return sample.as_it_was_replayed(self.platform)

    def text(self, name: str) -> str:
        return self.fields.get(name, "").strip()

    def day(self, name: str) -> date | None:
        try:
            return min(max(date.fromisoformat(text), EARLIEST), LATEST) if (text := self.text(name)) else None
        except ValueError:
            raise UsageError(f"{self.text(name)} is not a date", "Write it as YYYY-MM-DD.") from None

    def moment(self, name: str) -> datetime | None:
        """Read a time. One that names no zone is in the viewer's, which the page sends as `zone`."""
        if not (text := self.text(name)):
            return None
        try:
            moment = datetime.fromisoformat(text)
            moment = moment.replace(tzinfo=moment.tzinfo or ZoneInfo(self.text("zone") or "UTC")).astimezone(UTC)
        except (OSError, OverflowError, ValueError, ZoneInfoNotFoundError):
            raise UsageError(f"{text} is not a time in a known zone", "Write it as 2026-11-23T18:00Z.") from None
        if moment > self.own.horizon():
            raise UsageError(f"{minute(moment)} has not come yet", "Choose a time in the past, or leave it empty.")
        return moment

    def way_back(self, otherwise: str = "/decisions") -> str:
        """Give the console's own page that a form asks to return to."""
        back = self.text("back")
        return back if re.fullmatch(r"(/[a-z-]+)(/\w+)?(\?[\w=&.%+-]*)?", back, re.ASCII) else otherwise

    def address(self, path: str, anchor: str = "", /, **values: object) -> str:
        values |= {} if self.person.is_signed_in else {"token": self.person.token}
        query = urlencode({name: value for name, value in values.items() if value not in (None, "")})
        return path + (f"{'&' if '?' in path else '?'}{query}" if query else "") + (f"#{anchor}" if anchor else "")

    def link(self, path: str, anchor: str = "", /, **values: object) -> Markup:
        """Give an address that is ready for a template, which would otherwise mask its token as a secret."""
        return escape(self.address(path, anchor, **masked_value(values)))

    def paged(self, name: str, rows: Sequence[T], size: int = PAGE_SIZE) -> ListPage[T]:
        """Give the part of a list that the visit asks for. `name` tells the list from the page's others."""
        return replace(self._page_of(name, lambda start, end: rows[start:end], size), total=len(rows))

    def paged_query(self, name: str, session: Session, sql: str, **values: object) -> ListPage[Row]:
        """Do the same for a query, of which only that part is read."""

        def read(start: int, end: int) -> list[Row]:
            return session.rows(f"{sql} LIMIT {end - start} OFFSET {start}", **values)

        return self._page_of(name, read, PAGE_SIZE)

    def _page_of(self, name: str, read: Callable[[int, int], Sequence[T]], size: int) -> ListPage[T]:
        field = f"{name}_page"
        number = max(1, int(text)) if re.fullmatch("[0-9]{1,6}", text := self.text(field)) else 1
        rows = read((number - 1) * size, number * size + 1)
        kept = {name: value for name, value in self.fields.items() if name != "notice"}
        previous, following = (self.link(self.path, name, **kept | {field: number + step}) for step in (-1, 1))
        has_more = len(rows) > size
        return ListPage(
            rows[:size],
            (number - 1) * size + 1,
            None,
            has_more,
            previous if number > 1 else None,
            following if has_more else None,
        )

    def page(self, template: str, status: int = 200, **values: object) -> Response:
        person = self.person
        shared = {
            "link": self.link,
            "paged": self.paged,
            "person": person,
            "may_operate": person.role >= Role.OPERATOR,
            "may_approve": person.role >= Role.APPROVER,
            "once": token_hex(8),
            "notice": person.notices.things.get(self.text("notice"), Notice()),
            "asked": self.fields,
            "here": self.path,
        }
        platform = self.own if status != 200 else self.shown
        return HTMLResponse(render(template, platform, **shared | values).encode(errors="backslashreplace"), status)

    def go_to(self, path: str, notice: Notice, /, **values: object) -> Response:
        """Answer a form by sending the browser to a page, so that reloading that page repeats nothing."""
        return RedirectResponse(self.address(path, notice=self.person.notices.put(notice), **values), 303)


def as_file(body: bytes | str, name: str, media_type: str) -> Response:
    """Give a file that a browser will save, and not open as a page."""
    name = re.sub(r"[^A-Za-z0-9.]+", "-", name)
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(body, headers=headers, media_type=media_type)
