"""A Hugging Face hub on loopback. Like the real one, it redirects every file, and keeps large ones in Xet storage.

The client's own Xet library fetches those: it asks the hub for a token, asks the storage how the file is put together,
and downloads its chunks. Unlike the real storage, this one cuts chunks at a fixed size and doesn't compress them.
"""

import hashlib
import json
import os
import re
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

_LARGE = (".safetensors", ".bin", ".model")
_CHUNK_BYTES = 1 << 16
_XORB_BYTES = 512 * _CHUNK_BYTES


@dataclass
class Hub:
    # A repository's name: its commits' folders by hash. The last commit is main.
    repositories: dict[str, dict[str, Path]]
    url: str = ""
    requests: list[str] = field(default_factory=list)
    # How many of the next transfers from Xet storage have a wrong byte.
    damaged_transfers: int = 0
    # The status and the message with which each of the next requests fails.
    failures: list[tuple[int, str]] = field(default_factory=list)

    @property
    def transfers(self):
        return sum(request.startswith("GET /xorbs/") for request in self.requests)


def first_run_environment(home, endpoint):
    """That of a user with empty caches and no settings for the hub but its address."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGINGFACE_"))}
    return kept | {"HF_HOME": str(home / "hf"), "HF_ENDPOINT": endpoint, "PIPELINE_CACHE": str(home / "cache")}


@contextmanager
def serve_hub(repositories):
    hub = Hub(repositories)
    stored = {}

    @cache
    def describe(path):
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        size = path.stat().st_size
        entry = {"type": "file", "path": path.name, "oid": sha256[:40], "size": size}
        if path.suffix in _LARGE:
            entry["lfs"] = {"oid": sha256, "sha256": sha256, "size": size, "pointerSize": 134}
            entry["xetHash"] = hashlib.sha256(sha256.encode()).hexdigest()
            stored[entry["xetHash"]] = path
        return entry

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            path = unquote(urlsplit(self.path).path)
            hub.requests.append(f"{self.command} {path}")
            if hub.failures:
                status, message = hub.failures.pop(0)
                return self.reply(status, {"error": message}, {"X-Error-Message": message})
            routes = {
                r"/api/models/([^/]+/[^/]+)(?:/revision/(\w+))?": self.info,
                r"/api/models/([^/]+/[^/]+)/tree/(\w+)/?": self.tree,
                r"/api/models/([^/]+/[^/]+)/xet-read-token/(\w+)": self.token,
                r"/api/resolve-cache/models/([^/]+/[^/]+)/(\w+)/(.+)": self.small_file,
                r"/([^/]+/[^/]+)/resolve/(\w+)/(.+)": self.resolve,
            }
            if match := re.fullmatch(r"/v1/reconstructions/(\w+)", path):
                return self.reconstruction(match[1])
            if match := re.fullmatch(r"/xorbs/(\w+)/(\d+)/(\d+)", path):
                return self.xorb(match[1], int(match[2]), int(match[3]))
            for pattern, route in routes.items():
                if match := re.fullmatch(pattern, path):
                    name, revision, *rest = match.groups()
                    if name not in repositories:
                        return self.reply(401, b"", {"X-Error-Code": "RepoNotFound"})
                    commit = list(repositories[name])[-1] if revision in (None, "main") else revision
                    if commit not in repositories[name]:
                        return self.reply(404, b"", {"X-Error-Code": "RevisionNotFound"})
                    files = {file.name: file for file in sorted(repositories[name][commit].iterdir())}
                    return route(name, commit, files, *rest)
            return self.reply(404)

        do_HEAD = do_GET

        def info(self, name, commit, files):
            entries = map(describe, files.values())
            siblings = [{"rfilename": one["path"], "size": one["size"], "lfs": one.get("lfs")} for one in entries]
            self.reply(200, {"id": name, "sha": commit, "siblings": siblings})

        def tree(self, name, commit, files):
            self.reply(200, [describe(file) for file in files.values()])

        def token(self, name, commit, files):
            expiry = int(time.time()) + 3600
            headers = {"X-Xet-Cas-Url": hub.url, "X-Xet-Access-Token": "read", "X-Xet-Token-Expiration": expiry}
            self.reply(200, {"casUrl": hub.url, "accessToken": "read", "exp": expiry}, headers)

        def resolve(self, name, commit, files, file):
            entry = describe(files[file])
            headers = {"X-Repo-Commit": commit, "X-Linked-ETag": f'"{entry.get("lfs", entry)["oid"]}"'}
            if "lfs" not in entry:
                return self.reply(307, b"", headers | {"Location": f"/api/resolve-cache/models/{name}/{commit}/{file}"})
            headers |= {
                # Another host name, as the real hub's is. Nothing is served there, so only Xet can bring the file.
                "Location": f"{hub.url.replace('127.0.0.1', 'localhost')}/bridge/{entry['xetHash']}",
                "X-Linked-Size": entry["size"],
                "X-Xet-Hash": entry["xetHash"],
                "Link": f'<{hub.url}/api/models/{name}/xet-read-token/{commit}>; rel="xet-auth"',
            }
            return self.reply(302, b"", headers)

        def small_file(self, name, commit, files, file):
            headers = {"X-Repo-Commit": commit, "ETag": f'"{describe(files[file])["oid"]}"'}
            self.reply(200, files[file].read_bytes(), headers)

        def reconstruction(self, xet_hash):
            size = stored[xet_hash].stat().st_size
            first, _, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")
            start, end = int(first), min(size, int(last or size) + 1)
            if start >= size:
                return self.reply(416)
            terms, sources = [], {}
            for offset in range(start, end, _XORB_BYTES):
                length = min(_XORB_BYTES, end - offset)
                chunks = {"start": 0, "end": -(-length // _CHUNK_BYTES)}
                # The client may cache chunks by their xorb's hash, which damage must not get into.
                xorb = hashlib.sha256(f"{xet_hash} {offset} {len(hub.requests)}".encode()).hexdigest()
                terms.append({"hash": xorb, "unpacked_length": length, "range": chunks})
                url_range = {"start": 0, "end": length + 8 * chunks["end"] - 1}
                url = f"{hub.url}/xorbs/{xet_hash}/{offset}/{length}"
                sources[xorb] = [{"range": chunks, "url": url, "url_range": url_range}]
            return self.reply(200, {"offset_into_first_range": 0, "terms": terms, "fetch_info": sources})

        def xorb(self, xet_hash, offset, length):
            with stored[xet_hash].open("rb") as file:
                file.seek(offset)
                content = bytearray(file.read(length))
            if hub.damaged_transfers:
                hub.damaged_transfers -= 1
                content[-1] ^= 0xFF
            chunks = (content[start : start + _CHUNK_BYTES] for start in range(0, length, _CHUNK_BYTES))
            # A chunk's header: version 0 and its stored size, then compression 0 and its full size.
            self.reply(206, b"".join(2 * (b"\0" + len(chunk).to_bytes(3, "little")) + chunk for chunk in chunks))

        def reply(self, status, body=b"", headers=None):
            content = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in ({"Content-Length": len(content)} | (headers or {})).items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(content)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    hub.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield hub
    finally:
        server.shutdown()
        server.server_close()
