"""An HTTP proxy before the S3 server, which can stall or reject requests."""

import contextlib
import re
import threading
from collections.abc import Iterator
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from services import Garage


class S3Proxy(ThreadingHTTPServer):
    def __init__(self, target_port: int) -> None:
        super().__init__(("127.0.0.1", 0), ProxyHandler)
        self.target_port = target_port
        self.rejects_writes = False
        self.requests: list[tuple[str, str]] = []
        self.pending_stalls: list[tuple[str, str]] = []
        self.lock = threading.Lock()
        self.stopped = threading.Event()

    @property
    def variables(self) -> dict[str, str]:
        return {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.server_port}"}

    def stall_once(self, method: str, path_pattern: str) -> None:
        """Never respond to the next matching request."""
        self.pending_stalls.append((method, path_pattern))

    def count_requests(self, method: str, path_pattern: str) -> int:
        return sum(matches_request((method, path_pattern), request) for request in self.requests)

    def record_request(self, method: str, path: str) -> bool:
        """Return whether the request must stall."""
        with self.lock:
            self.requests.append((method, path))
            stall = next((stall for stall in self.pending_stalls if matches_request(stall, (method, path))), None)
            if stall:
                self.pending_stalls.remove(stall)
            return stall is not None


def matches_request(pattern: tuple[str, str], request: tuple[str, str]) -> bool:
    return pattern[0] == request[0] and re.search(pattern[1], request[1]) is not None


class ProxyHandler(BaseHTTPRequestHandler):
    server: S3Proxy

    def forward_request(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.record_request(self.command, self.path):
            self.server.stopped.wait()
            return
        if self.server.rejects_writes and self.command != "GET":
            self.send_error(403)
            return
        with (
            contextlib.suppress(ConnectionError),
            contextlib.closing(HTTPConnection("127.0.0.1", self.server.target_port)) as connection,
        ):
            connection.request(self.command, self.path, body, dict(self.headers))
            response = connection.getresponse()
            self.send_response_only(response.status)
            for name, value in response.getheaders():
                if name.lower() != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(response.read())

    do_GET = do_PUT = do_POST = do_DELETE = forward_request

    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def start_s3_proxy(garage: Garage) -> Iterator[S3Proxy]:
    with S3Proxy(garage.port) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        try:
            yield proxy
        finally:
            proxy.stopped.set()
            proxy.shutdown()
