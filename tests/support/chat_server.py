"""A stand-in for a server with the OpenAI chat API, on loopback. Its failures have the shapes of real servers'."""

import base64
import io
import json
import math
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


def says(content, finish_reason="stop", refusal=None, odds=None, prompt_tokens=None):
    """`odds` gives the probability of each choice for the reply's one token."""
    message = {"role": "assistant", "content": content, "refusal": refusal}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    if odds:
        top = [{"token": token, "logprob": math.log(probability), "bytes": None} for token, probability in odds.items()]
        choice["logprobs"] = {"content": [top[0] | {"token": content, "top_logprobs": top}]}
    usage = {"usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 1}} if prompt_tokens else {}
    return Response({"id": "1", "object": "chat.completion", "model": "large", "choices": [choice], **usage})


def fails(status, message, **headers):
    """As OpenAI and newer vLLM do. Older vLLM leaves out the outer "error"."""
    return Response({"error": {"message": message, "type": "error", "param": None, "code": status}}, status, headers)


@dataclass
class Request:
    headers: object
    body: dict

    @property
    def parts(self):
        (message,) = self.body["messages"]
        return message["content"]

    @property
    def frames(self):
        return [_pixels(part["image_url"]["url"]) for part in self.parts[:-1]]


def _pixels(url):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.removeprefix("data:image/jpeg;base64,")))))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request := Request(self.headers, body))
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
