"""A local webhook receiver that keeps what it gets, and answers as told."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ssl import SSLContext
from threading import Event, Thread
from typing import Any


class Endpoint(ThreadingHTTPServer):
    def __init__(self, tls: SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Recorder)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/hook"
        self.calls: list[tuple[dict[str, str], bytes]] = []
        self.status = 200
        self.was_called, self.may_answer = Event(), Event()
        self.may_answer.set()

    @property
    def payloads(self) -> list[Any]:
        return [json.loads(body) for _, body in self.calls]


class Recorder(BaseHTTPRequestHandler):
    server: Endpoint

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.calls.append((dict(self.headers), body))
        self.server.was_called.set()
        self.server.may_answer.wait()
        with suppress(ConnectionError):  # The sender may have given up.
            self.send_response(self.server.status)
            self.send_header("Location", self.server.url)
            self.end_headers()

    def log_message(self, *args: Any) -> None:
        pass


@contextmanager
def serving(tls: SSLContext | None = None) -> Iterator[Endpoint]:
    with Endpoint(tls) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.may_answer.set()
            server.shutdown()
