"""The listening socket, and the HTTP server on it."""

import errno
import gc
import socket
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp

from triage.errors import InputError, TriageError

# About one page's. With the commands' larger number, every tenth request would clear up after the nine before it.
_OBJECTS_BETWEEN_COLLECTIONS = 5000


def listen(host: str, port: int) -> socket.socket:
    try:
        found = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
    except (OSError, UnicodeError):
        raise InputError("web.no-address", host=host) from None
    family, *_, address = found[0]
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise TriageError("web.port-in-use", port=port, host=host) from None
        raise TriageError("web.cannot-listen", port=port, host=host, why=str(error.strerror)) from None
    # Connections inherit it. Without it a short answer waits 40 ms for the last one's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(app: ASGIApp, listener: socket.socket) -> None:
    # No access log: addresses hold what staff search for.
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, server_header=False, ws="none", timeout_graceful_shutdown=5
    )
    # A full collection would walk all that has been imported, and hold some request up for a tenth of a second.
    config.load()
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
