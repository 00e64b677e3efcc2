"""Enough of the Hub's HTTP API, on loopback, for the real client to download from."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.commits, self.heads, self.downloads = {}, {}, []
        self.env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "HF_HUB_OFFLINE": "0",
            "NO_PROXY": "127.0.0.1",
        }
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def commit(self, repo, files):
        sha = hashlib.sha1(str(len(self.commits)).encode()).hexdigest()
        self.commits[sha], self.heads[repo] = dict(files), sha
        return sha

    def stop(self):
        self.shutdown()
        self.server_close()


def blob_id(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        route = r"/(?:api/)?datasets/([^/]+/[^/]+)(?:/(revision|tree|resolve)/([^/]+)/?(.*))?"
        match = re.fullmatch(route, unquote(urlparse(self.path).path))
        if not match or match[1] not in self.server.heads:
            return self.reply(b"{}", 404, {"X-Error-Code": "RepoNotFound"})
        repo, kind, revision, name = match.groups()
        sha = revision if revision in self.server.commits else self.server.heads[repo]
        files = self.server.commits[sha]
        if kind == "tree":
            listing = [{"type": "file", "path": k, "size": len(v), "oid": blob_id(v)} for k, v in files.items()]
            return self.reply(json.dumps(listing).encode())
        if kind != "resolve":
            return self.reply(
                json.dumps({"id": repo, "sha": sha, "siblings": [{"rfilename": k} for k in files]}).encode()
            )
        if name not in files:
            return self.reply(b"{}", 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": sha})
        self.server.downloads += [name] * (self.command == "GET")
        return self.reply(files[name], 200, {"X-Repo-Commit": sha, "ETag": f'"{blob_id(files[name])}"'})

    do_HEAD = do_GET

    def reply(self, body, status=200, headers=None):
        self.send_response(status)
        for key, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(key, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass
