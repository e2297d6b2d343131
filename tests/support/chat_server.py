"""A stand-in for a server with the OpenAI chat API, on loopback. Its failures have the shapes of real servers'."""

import base64
import io
import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from PIL import Image


@dataclass
class Response:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def says(content, finish_reason="stop", refusal=None):
    message = {"role": "assistant", "content": content, "refusal": refusal}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return Response({"id": "1", "object": "chat.completion", "created": 0, "model": "large", "choices": [choice]})


def fails(status, message, **headers):
    """As OpenAI and newer vLLM do. Older vLLM leaves out the outer "error"."""
    return Response({"error": {"message": message, "type": "error", "param": None, "code": status}}, status, headers)


@dataclass
class Request:
    authorization: str
    parts: list

    @property
    def frames(self):
        """Each frame by the time that stands before it."""
        pairs = zip(self.parts[:-1:2], self.parts[1::2], strict=True)
        return {float(text["text"].split()[0]): _pixels(image["image_url"]["url"]) for text, image in pairs}


def _pixels(url):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.removeprefix("data:image/jpeg;base64,")))))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        (message,) = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        self.server.requests.append(request := Request(self.headers["Authorization"], message["content"]))
        known = self.path == "/v1/chat/completions"
        response = self.server.respond(request) if known else Response({"detail": "Not Found"}, 404)
        is_page = isinstance(response.body, str)
        body = (response.body if is_page else json.dumps(response.body)).encode()
        kind = {"Content-Type": "text/html" if is_page else "application/json", "Content-Length": len(body)}
        with suppress(ConnectionError):  # The client may have given up.
            self.send_response(response.status)
            for name, value in (kind | response.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def chat_server(respond):
    """`respond` makes a Response of a Request. The server has `url`, and keeps the `requests`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.respond, server.requests, server.url = respond, [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
