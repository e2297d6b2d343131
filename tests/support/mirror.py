"""A download server on loopback, with ranges, that can be told to drop connections."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


@contextmanager
def serve_folder(folder, *, bytes_per_connection=None, offsets=None, before_answer=None):
    """Yields the folder's URL. `offsets` collects where each request asked to start.

    `before_answer` is given each request for a file, and returns True if it has answered it.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if before_answer and before_answer(self):
                return
            path = folder / unquote(self.path.rpartition("/")[2])
            if not path.is_file():
                self.send_error(404)
                return
            offset = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
            if offsets is not None:
                offsets.append(offset)
            content = path.read_bytes()[offset:]
            if offset and not content:
                self.send_error(416)
                return
            self.send_response(206 if offset else 200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[:bytes_per_connection])

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()
