"""`whygrad serve`: the workbench in a browser, and LibreTranslate's API."""

import logging
import socket
import sys
import warnings
import webbrowser
from threading import Thread
from typing import Annotated

from typer import Option

from whygrad.cli import options
from whygrad.errors import InputError
from whygrad.notices import say

GRACE = 2  # seconds that open requests get after Ctrl-C; a stalled one would never end


def command(
    model: options.AnyModel = None,
    data: Annotated[str | None, Option(metavar="FILE", help="Its training data, if that has moved.")] = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, Option(help="0.0.0.0 opens it to the network, with no password.")] = "127.0.0.1",
    allow: Annotated[
        list[str] | None, Option(metavar="ORIGIN", help="Another site or name that may reach it. Repeatable.")
    ] = None,
    browser: Annotated[bool, Option(help="Open a browser, when run from a terminal.")] = True,
    source: options.From = None,
    target: options.To = None,
    int8: options.Int8 = False,
    memory: options.Memory = None,
    glossary: options.Glossary = None,
    ops: options.OpsFile = None,
    device: options.HostDevice = "cpu",
) -> None:
    """Open the workbench, where any number can be clicked. Also serves LibreTranslate's API."""
    import uvicorn
    from threadpoolctl import threadpool_limits

    from whygrad.web.app import create_app

    app = create_app(model, data, host, allow or (), ops, device, memory, glossary, source, target, int8)
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise InputError(
            f"Cannot listen on {host}, port {port}: {reason}. Give another --port or --host."
        ) from None
    # Without this, each reply's body waits 40 ms for its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    address = f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}"
    say(f"The workbench is at {address} (Ctrl-C stops it).")
    if browser and sys.stdout.isatty():
        Thread(target=webbrowser.open, args=[address], daemon=True).start()
    # Python remembers every warning that it shows, and these quote users' sentences.
    warnings.filterwarnings("ignore", category=UserWarning)
    server = uvicorn.Server(
        uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=GRACE)
    )
    # Each request that is cut off then would print a traceback.
    logging.getLogger("uvicorn.error").addFilter(lambda _: not server.should_exit)
    with threadpool_limits(1, "blas"):  # Requests have a thread each.
        server.run([listener])
