"""An OpenAI-compatible server on loopback that misbehaves to order. Images go by their width."""

import base64
import io
import json
import threading
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image


@dataclass
class Reply:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0


@dataclass
class Request:
    image: Image.Image
    body: dict
    headers: dict
    time: float


def completion(content, finish="stop", refusal=None, delay=0):
    message = {"role": "assistant", "content": content, "refusal": refusal}
    usage = {"prompt_tokens": 10, "completion_tokens": 3}
    body = {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}
    return Reply(body, delay=delay)


def failure(status, code=None, message="no", retry_after="0.01"):
    return Reply(
        {"error": {"code": code, "message": message}}, status, {"Retry-After": retry_after}
    )


def draw_images(folder, count):
    """Files whose widths are 1 to count."""
    files = [folder / f"{width:03}.png" for width in range(1, count + 1)]
    for width, file in enumerate(files, 1):
        Image.new("RGB", (width, 8), "teal").save(file)
    return files


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        url = body["messages"][0]["content"][0]["image_url"]["url"]
        image = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        with server.lock:
            server.requests.append(Request(image, body, headers, time.monotonic()))
            script = server.script[image.width]
            reply = script.pop(0) if script else server.usual(image.width)
            server.busy += 1
            server.most_busy = max(server.most_busy, server.busy)
        server.closing.wait(reply.delay)
        with server.lock:
            server.busy -= 1
        data = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        sent = {"Content-Type": "application/json", "Content-Length": len(data)} | reply.headers
        for name, value in sent.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def handle(self):
        with suppress(ConnectionError, json.JSONDecodeError):  # the client gave up, or was killed
            super().handle()

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, latency):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.usual = lambda width: completion(f"Uma foto de largura {width}.", delay=latency)
        self.script = defaultdict(list)  # width -> the replies that come before the usual one
        self.requests = []
        self.busy = self.most_busy = 0
        self.lock, self.closing = threading.Lock(), threading.Event()

    def asked(self):
        return [request.image.width for request in self.requests]


@contextmanager
def serve(latency=0):
    with Server(latency) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
