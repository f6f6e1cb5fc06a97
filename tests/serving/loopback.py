"""Starts the tests' servers on loopback, in a thread or as a process."""

import json
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx


class Replying(BaseHTTPRequestHandler):
    def reply(self, status, body=b"", headers=()):
        if status is not None:  # else hang up
            content = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in {**dict(headers), "Content-Length": len(content)}.items():
                self.send_header(name, value)
            self.end_headers()
            with suppress(ConnectionError):  # the client may have given up on purpose
                self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def thread_serving(handler, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        if tls:
            running.socket = tls.wrap_socket(running.socket, server_side=True)
        running.url = f"{'https' if tls else 'http'}://127.0.0.1:{running.server_port}/v2/models/m"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield running
        finally:
            running.shutdown()


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in sockets]


def _is_ready(client, name):
    try:
        return client.get(f"/v2/models/{name}/ready").is_success
    except httpx.TransportError:
        return False


@contextmanager
def process_serving(command, folder, port, models):
    root, log = f"http://127.0.0.1:{port}", folder / f"{port}.log"
    with log.open("wb") as output, httpx.Client(base_url=root, trust_env=False) as client:
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        try:
            deadline = time.monotonic() + 240
            while not all(_is_ready(client, name) for name in models):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            yield SimpleNamespace(
                process=process, client=client, url=lambda name: f"{root}/v2/models/{name}"
            )
        finally:
            process.kill()
            process.wait()
