"""Serves the page, and the detail of what is in view, to this machine's browser."""

import contextlib
import hmac
import secrets
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from xfertrace.errors import XfertraceError
from xfertrace.output.timeline.events import Events
from xfertrace.output.timeline.packing import pack

MOST_IN_ANSWER = 100_000

_LOOPBACK = "127.0.0.1"
_LONGEST_TIME = 2**61


class Server(ThreadingHTTPServer):
    def __init__(self, page: bytes, events: Events, most: int, port: int) -> None:
        try:
            super().__init__((_LOOPBACK, port), _Handler)
        except OSError as error:
            raise XfertraceError(f"cannot listen on port {port} ({error.strerror})") from None
        self.page, self.token = page, secrets.token_urlsafe(24)
        self._events, self._most = events, most
        self._one_query = threading.Lock()

    @property
    def url(self) -> str:
        return f"http://{_LOOPBACK}:{self.server_port}/{self.token}/"

    def window(self, start: int, finish: int) -> bytes:
        with self._one_query:
            return pack(self._events.window(start, finish, self._most))


class _Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        token, _, name = path.removeprefix("/").partition("/")
        if not self._is_for_loopback():
            self.send_error(HTTPStatus.FORBIDDEN, "Unknown host")
        elif not hmac.compare_digest(token.encode(), self.server.token.encode()):
            self.send_error(HTTPStatus.FORBIDDEN, "Open the address that xfertrace printed")
        elif path == f"/{token}/":
            self._send(self.server.page, "text/html; charset=utf-8")
        elif name == "events":
            self._send_window(dict(parse_qsl(query)))
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _is_for_loopback(self) -> bool:
        """Guards against DNS rebinding. Any port is accepted, as SSH may forward another one."""
        try:
            host = urlsplit(f"//{self.headers.get('Host', '')}").hostname
        except ValueError:
            return False
        return host in (_LOOPBACK, "localhost", "::1")

    def _send_window(self, query: dict[str, str]) -> None:
        try:
            start, finish = int(query["from"]), int(query["to"])
        except (KeyError, ValueError):
            start = finish = 0
        if -_LONGEST_TIME < start < finish < _LONGEST_TIME:
            self._send(self.server.window(start, finish), "application/gzip")
        else:
            self.send_error(HTTPStatus.BAD_REQUEST, "Give from and to, in nanoseconds")

    def _send(self, body: bytes, content_type: str) -> None:
        # The tab may have been closed meanwhile.
        with contextlib.suppress(ConnectionError):
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Cache-Control", "no-store")
            self.send_header("X-Content-Type-Options", "nosniff")
            self.send_header("X-Frame-Options", "DENY")
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Logs nothing, as a request's path holds the secret token."""
