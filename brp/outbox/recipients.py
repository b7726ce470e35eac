"""Sends an alert to one recipient: an SNS topic, or any address that Apprise knows, such as Slack or a webhook."""

import re
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, Protocol

from brp.core import aws
from brp.core.errors import Code, PlatformError, TransientError
from brp.core.secrets import Mask, masked
from brp.core.validation import require_loopback
from brp.outbox.alerts import Message
from brp.outbox.publishers import Publisher

_LONGEST_TEXT = 20_000
_ROOM_TO_SPARE = 100
"""A service may count its title, and the escapes in the text, against its limit."""
_NAMES_ITS_SERVER = r"(?i)(json|form|xml|mailto)s?://"
"""In other addresses, the host may be a key or an account, and the alert goes to the service's own server."""


class Recipient(Protocol):
    @property
    def destination(self) -> str:
        """Name the recipient as the outbox records it. The name holds no secret."""

    def require_usable(self) -> None:
        """Raise if the settings for this recipient are faulty or unsafe. Nothing is sent."""

    def send(self, alert: Message) -> None: ...


@dataclass(frozen=True)
class Topic:
    publisher: Publisher
    console_url: str | None

    @property
    def destination(self) -> str:
        return str(self.publisher.destination)

    def require_usable(self) -> None:
        self.publisher.client("sns")

    def send(self, alert: Message) -> None:
        key, env, arn = sha256(alert.idempotency_key.encode()).hexdigest(), self.publisher.env, str(self.publisher.name)
        texts = {"kind": alert.kind, "env": env, "idempotency_key": key}
        with aws.named_failures(Code.ALERT_PUBLISH_FAILED):
            self.publisher.client("sns").publish(
                TopicArn=arn,
                Subject=_title(alert, env),
                Message=_text(alert, self.console_url, _LONGEST_TEXT),
                MessageAttributes={name: {"DataType": "String", "StringValue": text} for name, text in texts.items()},
                **({"MessageGroupId": env, "MessageDeduplicationId": key} if arn.endswith(".fifo") else {}),
            )


@dataclass(frozen=True)
class AppriseAddress:
    url: str = field(repr=False)
    env: str
    console_url: str | None

    @property
    def destination(self) -> str:
        """Name the address by its scheme and a short digest, as in `prod:slack-1a2b3c4d`."""
        scheme = re.match(r"(\w+)://", self.url)
        return f"{self.env}:{scheme[1].lower() if scheme else 'address'}-{sha256(self.url.encode()).hexdigest()[:8]}"

    def require_usable(self) -> None:
        self._service()

    def send(self, alert: Message) -> None:
        from apprise import Apprise, NotifyFormat, NotifyType

        service = self._service()
        text = _text(alert, self.console_url, min(service.body_maxlen - _ROOM_TO_SPARE, _LONGEST_TEXT))
        mood = NotifyType.SUCCESS if alert.is_good_news else NotifyType.FAILURE
        mood = NotifyType.INFO if alert.kind == "test" else mood
        # Since the text is declared as plain, Apprise escapes it for a service that reads HTML or Markdown.
        with Apprise(service).notify(text, _title(alert, self.env), mood, NotifyFormat.TEXT) as result:
            if not result:
                said = " ".join(entry.message for entry in result.logs()) or "It gave no reason."
                parts_of_address = Mask(re.findall(r"[\w-]+", self.url))
                raise TransientError(Code.ALERT_PUBLISH_FAILED, f"{self.destination}: {parts_of_address.apply(said)}")

    def _service(self) -> Any:
        from apprise import Apprise, OverflowMode  # Slow to import.

        service: Any = Apprise.instantiate(self.url)
        if not service:
            remedy = "Write it as Apprise does, such as jsons://HOST/PATH for a webhook. Put spaces between addresses."
            raise PlatformError(Code.SETTING_INVALID, f"BRP_ALERT_URLS: {self.destination} cannot be read", remedy)
        if self.env == "local":
            host = getattr(service, "smtp_host", service.host) if re.match(_NAMES_ITS_SERVER, self.url) else None
            require_loopback([host], f"the alerts' address {self.destination}")
        service.redirects = False  # A redirected POST becomes a GET, which would succeed without the alert.
        if service.overflow_mode == OverflowMode.UPSTREAM:  # An alert that is refused as too long would block the rest.
            service.overflow_mode = OverflowMode.TRUNCATE
        return service


def _title(alert: Message, env: str) -> str:
    return f"[{env}] bank-risk-platform: {alert.kind}"


def _text(alert: Message, console_url: str | None, most: int) -> str:
    """Write an alert's text. If there is too little room, its facts are cut short, and its link is kept."""
    page = alert.detail.get("page")
    link = f"{console_url}{page}\n\n" if console_url and page else ""
    footer = f"\n\n{link}Raised at {alert.detail['raised_at']}. See {alert.kind} in the runbook."
    return masked(alert.detail["message"])[: max(most - len(footer), _ROOM_TO_SPARE)] + footer
