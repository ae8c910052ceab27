"""This module decides who may talk to the server, and how much they may send.

Any web page can make a browser post to 127.0.0.1 (cross-site request forgery), which the `Origin` header gives away. A
page can also point its own name at 127.0.0.1 and so share our origin (DNS rebinding), which `Host` gives away.
"""

import ipaddress
import re
import socket
from collections.abc import Sequence

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.types import Message as Event

from whygrad.errors import InputError
from whygrad.messages import Message
from whygrad.web.server.replies import error_reply

MAX_BODY_BYTES = 4_000_000
# A body that is too long is still read, up to this size, because a client that is cut off while it is still
# sending would never see the error message.
MAX_DISCARDED_BYTES = 25 * MAX_BODY_BYTES
MAX_QUOTED_CHARACTERS = 80  # of a header, in an error message

# This matches https://example.org or http://[::1]:8000, with or without a slash at the end.
ORIGIN = re.compile(r"(?P<origin>[a-z-]+://[\w.:\[\]-]+)/?")


def parse_origin(text: str) -> str:
    """Return an origin that was given to --allow, in the form in which a browser sends it."""
    match = ORIGIN.fullmatch(text.strip().lower())
    if not match:
        raise InputError(
            Message(
                "{--allow} takes an origin, such as https://example.org or http://lab:8000; not {text!r}.",
                text=text,
            )
        )
    return match["origin"]


class Guard:
    """This ASGI middleware turns away requests that come from other sites, or that are too long.

    `host` is the address that the server listens on, and `allowed_origins` are the other sites that may use it.
    """

    def __init__(self, app: ASGIApp, host: str, allowed_origins: Sequence[str]) -> None:
        self.app = app
        self.allowed_origins = allowed_origins
        self.is_public = not _is_loopback(host)
        self.host_names = {"localhost", host.lower()}
        for origin in allowed_origins:
            _scheme, _, host_and_port = origin.partition("://")
            self.host_names.add(_strip_port(host_and_port))
        if self.is_public:
            machine = socket.gethostname().lower()
            self.host_names |= {machine, f"{machine}.local"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass a request on to the application, or answer it with an error."""
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        body = await _read_body(receive)
        refusal = self._reason_to_refuse(Headers(scope=scope))
        if refusal:
            await error_reply(refusal, 403, scope)(scope, receive, send)
        elif body is None:
            too_long = Message("A request may be {limit:,} bytes at most.", limit=MAX_BODY_BYTES)
            await error_reply(too_long, 413, scope)(scope, receive, send)
        else:
            await self.app(scope, _replay_body(body, receive), send)

    def _reason_to_refuse(self, headers: Headers) -> Message | None:
        """Say why a request is taken to come from another site, or return None if it is not."""
        host = headers.get("host", "").lower()
        if not self._is_own_host(_strip_port(host)):
            return Message(
                "The Host {host!r} is not this server's. Start whygrad serve with {--allow} to let it in.",
                host=host[:MAX_QUOTED_CHARACTERS],
            )
        origin = headers.get("origin")
        # A client that is not a browser sends no origin, and nor does a browser that only follows a link.
        if origin is not None and origin.lower() not in (f"http://{host}", *self.allowed_origins):
            return Message(
                "The Origin {origin!r} is another site. Start whygrad serve with {--allow} to let it in.",
                origin=origin[:MAX_QUOTED_CHARACTERS],
            )
        return None

    def _is_own_host(self, name: str) -> bool:
        """Tell whether a host name is this server's.

        A server that listens beyond the loopback address accepts any IP address too, since DNS rebinding needs a name.
        """
        if name in self.host_names or _is_loopback(name):
            return True
        return self.is_public and _parse_address(name) is not None


async def _read_body(receive: Receive) -> bytes | None:
    """Return a request's whole body, or None if it is too long."""
    chunks = []
    size = 0
    has_more = True
    while has_more and size < MAX_DISCARDED_BYTES:
        event = await receive()
        chunk = event.get("body", b"")
        has_more = event.get("more_body", False)
        size += len(chunk)
        if size <= MAX_BODY_BYTES:
            chunks.append(chunk)
    return b"".join(chunks) if size <= MAX_BODY_BYTES else None


def _replay_body(body: bytes, receive: Receive) -> Receive:
    """Return a `receive` that first gives the body that has been read already, and then any later events."""
    unread: list[Event] = [{"type": "http.request", "body": body}]

    async def replay() -> Event:
        return unread.pop() if unread else await receive()

    return replay


def _strip_port(host: str) -> str:
    """Return a host's name without its port, and without the brackets of an IPv6 address."""
    name, colon, port = host.rpartition(":")
    has_port = bool(colon) and port.isdecimal()
    return (name if has_port else host).strip("[]")


def _is_loopback(name: str) -> bool:
    address = _parse_address(name)
    return name == "localhost" or (address is not None and address.is_loopback)


def _parse_address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None
