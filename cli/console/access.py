"""Decides who a request is from: whoever holds the token of a console on loopback, or someone who has signed in."""

import re
import time
from collections.abc import Mapping
from secrets import compare_digest, token_urlsafe
from typing import Any, Protocol
from urllib.parse import urlencode, urlsplit

from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from brp.bootstrap import Platform
from brp.changes.policy import SIGN_IN_SETTINGS
from brp.core.errors import Code, PlatformError, UsageError, named
from brp.core.secrets import safe_to_print
from brp.core.settings import Settings
from brp.core.validation import is_loopback, would_expose_a_secret
from cli.console.people import Person, Role

_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]+)?")
_OTHER_SITE = "This request came from another site's page."
_MINUTES_TO_SIGN_IN = 10


class Access(Protocol):
    routes: list[Route]
    middleware: list[Middleware]

    def admit(self, request: Request) -> Person | Response:
        """Give the person who has sent a request, or else the reply that turns them away."""

    def people(self) -> list[Person]:
        """List everyone who may use the console now."""


def access_for(platform: Platform, host: str, port: int) -> Access:
    """Choose sign-in if any of its settings is given, and otherwise the token."""
    if any(name.startswith("oidc_") for name in platform.settings.model_fields_set):
        require_sign_in_policy(platform, platform.under_policy())
        return SignIn(platform.settings, f"http://127.0.0.1:{port}" if is_loopback(host) else None)
    if host not in ("127.0.0.1", "localhost"):
        remedy = "Leave out --host, or set up sign-in with the BRP_OIDC settings."
        raise UsageError("with no sign-in, the console listens only on 127.0.0.1", remedy)
    return TokenAccess(Person(platform.identity(), Role.APPROVER))


def require_sign_in_policy(own: Platform, governed: Platform) -> None:
    """Refuse a sign-in that the policy in force does not state. With one of their own, one person could be two."""
    if names := [name for name in SIGN_IN_SETTINGS if getattr(own.settings, name) != getattr(governed.settings, name)]:
        remedy = "Propose the settings as the policy, and have that approved. Then start the console again."
        raise PlatformError(Code.POLICY_DIFFERS, f"BRP_{names[0].upper()} differs from the policy in force", remedy)


def is_same_secret(given: str, secret: str) -> bool:
    return compare_digest(given.encode(errors="replace"), secret.encode())


def turned_away(reason: str, status: int = 403) -> Response:
    return PlainTextResponse(safe_to_print(reason), status)


class TokenAccess:
    """This admits one person, on loopback.

    Their token is in every link, and never in a cookie, since a browser sends cookies to every port of this machine.
    """

    def __init__(self, person: Person) -> None:
        self.person, self.routes, self.middleware = person, list[Route](), list[Middleware]()

    def admit(self, request: Request) -> Person | Response:
        host = request.headers.get("host", "").lower()
        if not _LOOPBACK_HOST.fullmatch(host):
            return turned_away("The console answers only at 127.0.0.1 or localhost.")
        if request.headers.get("origin") not in (None, f"http://{host}"):
            return turned_away(_OTHER_SITE)
        if not is_same_secret(request.query_params.get("token", ""), self.person.token):
            return turned_away("Open the whole address that `brp console` printed. Its token changes at each start.")
        return self.person

    def people(self) -> list[Person]:
        return [self.person]


class SignIn:
    """This admits a team by OpenID Connect. Sessions are kept in memory, and the cookie has only a session's id."""

    def __init__(self, settings: Settings, loopback_url: str | None) -> None:
        from authlib.integrations.starlette_client import OAuth  # Slow to import.
        from starlette.middleware.sessions import SessionMiddleware

        self._settings, self.url = settings, _require_sound(settings, settings.console_url or loopback_url)
        self._sessions: dict[str, tuple[Person, float]] = {}
        scopes = " ".join(dict.fromkeys(["openid", *settings.oidc_scopes.replace(",", " ").split()]))
        self._provider: Any = OAuth().register(
            "bank",
            client_id=settings.oidc_client_id,
            client_secret=settings.oidc_client_secret and settings.oidc_client_secret.get_secret_value(),
            server_metadata_url=f"{str(settings.oidc_issuer).rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"scope": scopes, "code_challenge_method": "S256"},
        )
        self.routes = [Route("/sign-in", self._begin), Route("/signed-in", self._finish)]
        is_secure = self.url.startswith("https:")
        cookie = {"session_cookie": "__Host-brp" if is_secure else "brp", "https_only": is_secure, "same_site": "lax"}
        seconds = round(60 * max(settings.oidc_session_minutes, _MINUTES_TO_SIGN_IN))
        self.middleware = [Middleware(SessionMiddleware, token_urlsafe(32), max_age=seconds, **cookie)]  # type: ignore[arg-type]

    def admit(self, request: Request) -> Person | Response:
        if request.headers.get("origin") not in (None, self.url):
            return turned_away(_OTHER_SITE)
        person, ends = self._sessions.get(request.session.get("id", ""), (None, 0))
        if person and time.time() < ends:
            return person
        if request.method != "GET":
            return turned_away("Your session has ended, so nothing was done. Go back, and load that page again.", 401)
        wanted = urlencode({"next": f"{request.url.path}?{request.url.query}".rstrip("?")})
        return RedirectResponse(f"{self.url}/sign-in?{wanted}", 303)

    def people(self) -> list[Person]:
        return [person for person, ends in list(self._sessions.values()) if time.time() < ends]

    def sign_out(self, person: Person) -> None:
        self._sessions = {id_: session for id_, session in list(self._sessions.items()) if session[0] is not person}

    async def _begin(self, request: Request) -> Response:
        request.session["next"] = request.query_params.get("next", "/")[:1000]
        try:
            reply: Response = await self._provider.authorize_redirect(request, f"{self.url}/signed-in")
        except Exception as error:
            return _failed("the identity provider cannot be reached", error, 502)
        return reply

    async def _finish(self, request: Request) -> Response:
        try:
            claims = (await self._provider.authorize_access_token(request))["userinfo"]
        except Exception as error:
            return _failed("the identity provider's answer was not accepted", error, 403)
        if not (role := role_of(claims, self._settings)):
            return turned_away(str(PlatformError(Code.NOT_ALLOWED, "you are in none of this console's groups")))
        self._sessions = {id_: session for id_, session in list(self._sessions.items()) if time.time() < session[1]}
        request.session["id"] = id_ = token_urlsafe(24)
        ends = time.time() + 60 * self._settings.oidc_session_minutes
        self._sessions[id_] = Person(identity_of(claims), role, is_signed_in=True), ends
        return RedirectResponse(f"{self.url}/{request.session.pop('next', '').lstrip('/')}", 303)


def role_of(claims: Mapping[str, Any], settings: Settings) -> Role | None:
    """Give the highest role that someone's groups have."""
    groups = claims.get(settings.oidc_groups_claim or "groups") or []
    groups = {groups} if isinstance(groups, str) else set(map(str, groups))
    members = zip(Role, (settings.oidc_viewers, settings.oidc_operators, settings.oidc_approvers), strict=True)
    return max((role for role, names in members if groups & set(names)), default=None)


def identity_of(claims: Mapping[str, Any]) -> str:
    """Name someone by their stable id. Their address follows in brackets, so that a reader knows who that is."""
    name = re.sub(r"[^\w.@+-]", "", str(claims.get("email") or claims.get("preferred_username") or ""))[:80]
    return f"oidc:{claims['sub']}" + (f" ({name})" if name and name != claims["sub"] else "")


def _require_sound(settings: Settings, url: str | None) -> str:
    """Check the settings for sign-in, and give the console's own address."""
    groups = settings.oidc_viewers or settings.oidc_operators or settings.oidc_approvers
    needed = {"BRP_OIDC_ISSUER": settings.oidc_issuer, "BRP_OIDC_CLIENT_ID": settings.oidc_client_id}
    needed |= {"BRP_CONSOLE_URL": url, "a group in BRP_OIDC_VIEWERS, _OPERATORS or _APPROVERS": ",".join(groups)}
    if missing := [name for name, value in needed.items() if not value]:
        raise PlatformError(Code.ENV_MISSING, f"sign-in needs {', and '.join(missing)}")
    for name in ("BRP_OIDC_ISSUER", "BRP_CONSOLE_URL"):
        if not urlsplit(str(needed[name])).hostname or would_expose_a_secret(str(needed[name])):
            raise PlatformError(Code.SETTING_INVALID, f"{name} must start with https://, unless it is on this machine")
    return str(url)


def _failed(cause: str, error: Exception, status: int) -> Response:
    return turned_away(str(PlatformError(Code.SIGN_IN_FAILED, f"{cause} ({named(error).cause})")), status)
