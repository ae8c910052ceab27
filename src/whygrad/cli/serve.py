"""`whygrad serve` runs the web application of `web/app.py` under Uvicorn.

The application serves the *workbench*, a browser interface for looking inside models, and an HTTP API for translating
that is compatible with LibreTranslate's.
"""

import logging
import socket
import sys
import warnings
import webbrowser
from dataclasses import dataclass
from threading import Thread
from typing import TYPE_CHECKING, Annotated

from whygrad.cli import options
from whygrad.errors import InputError
from whygrad.flag_spec import FlagSpec
from whygrad.messages import Message
from whygrad.notices import say

if TYPE_CHECKING:
    from fastapi import FastAPI

GRACE_SECONDS = 2  # the time that open requests get to finish after Ctrl-C, as a stalled one would never end
# A browser cannot open "any address", so it is sent to this machine's own.
LOOPBACK_OF_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True, kw_only=True)
class Arguments:
    """The command's flags."""

    model: options.AnyModel = None
    data: Annotated[
        str | None,
        FlagSpec(
            Message("Its training data, if that has moved."),
            metavar="FILE",
        ),
    ] = None
    port: Annotated[
        int,
        FlagSpec(Message("0 takes any free port."), min=0, max=65535),
    ] = 8000
    host: Annotated[
        str,
        FlagSpec(Message("0.0.0.0 opens it to the network, with no password.")),
    ] = "127.0.0.1"
    allow: Annotated[
        list[str] | None,
        FlagSpec(
            Message("Another site or name that may reach it. Repeatable."),
            metavar="ORIGIN",
        ),
    ] = None
    browser: Annotated[
        bool,
        FlagSpec(Message("Open a browser, when run from a terminal.")),
    ] = True
    source: options.From = None
    target: options.To = None
    int8: options.Int8 = False
    memory: options.Memory = None
    glossary: options.Glossary = None
    ops: options.OpsFile = None
    device: options.HostDevice = "cpu"


def run(arguments: Arguments) -> None:
    from whygrad.web.app import create_app

    app = create_app(
        arguments.model,
        arguments.data,
        arguments.host,
        arguments.allow or (),
        arguments.ops,
        arguments.device,
        arguments.memory,
        arguments.glossary,
        arguments.source,
        arguments.target,
        arguments.int8,
    )
    listener = _listen(arguments.host, arguments.port)
    _, port, *_ = listener.getsockname()
    address = _address_for_browser(arguments.host, port)
    say(Message("The workbench is at {address} (Ctrl-C stops it).", address=address))
    if arguments.browser and sys.stdout.isatty():
        Thread(target=webbrowser.open, args=[address], daemon=True).start()
    _serve_until_stopped(app, listener)


def _listen(host: str, port: int) -> socket.socket:
    """Open the server's socket now, so that a port in use gets a plain message and port 0 gets its number."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            Message(
                "Cannot listen on {host}, port {port}: {reason}. Give another {--port} or {--host}.",
                host=host,
                port=port,
                reason=str(error.strerror).partition(" (")[0],  # without "(while attempting to bind…)"
            )
        ) from None
    # This turns off Nagle's algorithm, which would hold each reply's body for 40 ms after its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _address_for_browser(host: str, port: int) -> str:
    host = LOOPBACK_OF_ANY_ADDRESS.get(host, host)
    if ":" in host:  # In a URL, an IPv6 address stands in brackets.
        host = f"[{host}]"
    return f"http://{host}:{port}"


def _serve_until_stopped(app: "FastAPI", listener: socket.socket) -> None:
    """Answer requests until Ctrl-C."""
    import uvicorn
    from threadpoolctl import threadpool_limits

    # Python remembers the text of every warning that it shows. Ours quote users' sentences, so in a server that
    # runs for long they would fill the memory.
    warnings.filterwarnings("ignore", category=UserWarning)
    config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=GRACE_SECONDS)
    server = uvicorn.Server(config)
    # Silence the log once the server is stopping, or each request that Ctrl-C cuts off would print a traceback.
    logging.getLogger("uvicorn.error").addFilter(lambda _: not server.should_exit)
    # Each request already runs on a thread of its own, so NumPy's matrix products are held to one thread.
    with threadpool_limits(limits=1, user_api="blas"):
        server.run([listener])
