"""A proxy on loopback before the test's S3 server, which records requests and injects faults."""

import contextlib
import http.client
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from support.objects.server import environment_for


class Request(NamedTuple):
    method: str
    """As in HTTP, or LIST."""
    key: str
    """For LIST, the prefix."""
    offset: int
    size: int
    """Of the range that a GET asks for, and otherwise 0."""


class Refusal(NamedTuple):
    """An answer in place of the server's."""

    status: int
    code: str
    message: str = "no"


SLOW_DOWN = Refusal(503, "SlowDown", "Please reduce your request rate.")
DENIED = Refusal(403, "AccessDenied")
BREAK_OFF = object()
"""Sends only half of the server's answer, and hangs up."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def describe(self):
        url = urlsplit(self.path)
        query = parse_qs(url.query)
        if "list-type" in query:
            return Request("LIST", query.get("prefix", [""])[0], 0, 0)
        first, _, last = self.headers.get("Range", "0--1").removeprefix("bytes=").partition("-")
        key = unquote(url.path).lstrip("/").partition("/")[2]
        return Request(self.command, key, int(first), int(last) + 1 - int(first))

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def refuse(self, refusal):
        body = f"<Error><Code>{refusal.code}</Code><Message>{refusal.message}</Message></Error>"
        self.answer(refusal.status, [("Content-Length", len(body))], body.encode())

    def forward(self, content, breaks_off):
        """The Host header stays as it is, since it is signed."""
        server = http.client.HTTPConnection("127.0.0.1", self.server.proxy.port)
        with contextlib.closing(server):
            server.request(self.command, self.path, content, dict(self.headers))
            response = server.getresponse()
            body = response.read()
        headers = [pair for pair in response.getheaders() if pair[0] != "Transfer-Encoding"]
        if response.getheader("Content-Length") is None:
            headers.append(("Content-Length", len(body)))
        self.answer(response.status, headers, body[: len(body) // 2] if breaks_off else body)
        self.close_connection |= breaks_off

    def read_content(self):
        """As it came, so with its chunks' sizes if it has any."""
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        pieces, size = [], None
        while size != 0:
            pieces.append(self.rfile.readline())
            size = int(pieces[-1], 16)
            pieces.append(self.rfile.read(size + 2))
        return b"".join(pieces)

    def serve(self):
        request, proxy = self.describe(), self.server.proxy
        content = self.read_content()
        with proxy.lock:
            proxy.requests.append(request)
            fault = proxy.intercept(request)
        try:
            if isinstance(fault, Refusal):
                self.refuse(fault)
            else:
                self.forward(content, fault is BREAK_OFF)
        except (OSError, http.client.HTTPException):  # either end has gone
            self.close_connection = True

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """A client that hangs up is no fault here."""


class ObjectProxy:
    """intercept is called before each request is passed on, for one at a time.

    It may return a Refusal or BREAK_OFF. environment is for a daemon.
    """

    def __init__(self, server, tls=None):
        """With the files of a certificate and its key as tls, it serves HTTPS."""
        self.port = server.port
        self.requests = []
        self.lock = threading.Lock()
        self.intercept = lambda request: None
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        scheme = "https" if tls else "http"
        self.environment = environment_for(f"{scheme}://127.0.0.1:{self._server.server_port}")
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def keys(self, method):
        return [request.key for request in self.requests if request.method == method]
