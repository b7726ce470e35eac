"""Who is using the console, what they may do, and what is remembered for them between requests."""

from dataclasses import dataclass, field
from enum import IntEnum
from secrets import token_hex, token_urlsafe
from threading import Lock
from typing import Generic, NamedTuple, TypeVar

from brp.core.errors import Code, PlatformError

T = TypeVar("T")


class Role(IntEnum):
    """Each role may do all that the ones before it may."""

    VIEWER = 1
    OPERATOR = 2
    APPROVER = 3


class Upload(NamedTuple):
    name: str
    data: bytes


@dataclass(frozen=True)
class Notice:
    """A notice tells a person what their last action did, or why it failed."""

    lines: list[str] = field(default_factory=list)
    failure: PlatformError | None = None


@dataclass
class Shelf(Generic[T]):
    """A shelf keeps the last few things that were put on it, each under a key of its own."""

    size: int
    things: dict[str, T] = field(default_factory=dict)
    _lock: Lock = field(default_factory=Lock)

    def put(self, thing: T, key: str | None = None) -> str:
        with self._lock:
            self.things[key := key or token_hex(8)] = thing
            while len(self.things) > self.size:
                del self.things[next(iter(self.things))]
        return key


@dataclass
class Person:
    identity: str
    """Their changes are signed with this."""
    role: Role
    is_signed_in: bool = False
    """If this is not set, they are whoever started the console, and their token is in every link."""
    token: str = field(default_factory=lambda: token_urlsafe(24))
    """Every form of theirs has this, so that no other site can send one for them."""
    data_docs_key: str = field(default_factory=lambda: token_hex(16))
    """This opens only the Data Docs, whose scripts can read their own address and so must not be given the token."""
    sees_own_tables: bool = False
    """They have asked to see the rows of the bank's own tables, which may be about customers."""
    notices: Shelf[Notice] = field(default_factory=lambda: Shelf(50))
    uploads: Shelf[Upload] = field(default_factory=lambda: Shelf(3))

    def require(self, role: Role) -> None:
        if self.role < role:
            cause = f"that needs the role {role.name.lower()}, and yours is {self.role.name.lower()}"
            raise PlatformError(Code.NOT_ALLOWED, cause)
