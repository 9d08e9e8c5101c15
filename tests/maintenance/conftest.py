import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pytest

from maintenance.models import Alert
from tests.plant import minutes_ago, reading, send


class Endpoint(ThreadingHTTPServer):
    """A local receiver that keeps what it gets, and answers as told."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Recorder)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.calls, self.status = [], 200
        self.was_called, self.may_answer = Event(), Event()
        self.may_answer.set()

    @property
    def payloads(self):
        return [json.loads(body) for _, body in self.calls]


class Recorder(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.calls.append((dict(self.headers), body))
        self.server.was_called.set()
        self.server.may_answer.wait()
        self.send_response(self.server.status)
        self.send_header("Location", self.server.url)
        self.end_headers()

    def log_message(self, *args):
        pass


@contextmanager
def serving():
    with Endpoint() as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.may_answer.set()
            server.shutdown()


@pytest.fixture
def endpoint():
    with serving() as server:
        yield server


@pytest.fixture
def other_endpoint():
    with serving() as server:
        yield server


@pytest.fixture
def alert(pump_type):
    """A stop on the device `pump`, measured ten minutes ago."""
    send(pump_type, reading({"heat": 99}, device="pump", time=minutes_ago(10)))
    return Alert.objects.get()
