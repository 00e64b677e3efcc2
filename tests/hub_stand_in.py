"""Enough of the Hub's HTTP API, on loopback, for the real client to download from and upload to."""

import base64
import fnmatch
import hashlib
import json
import logging.handlers
import multiprocessing
import os
import re
import threading
from concurrent.futures import ProcessPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlparse

import curate

TOKEN = "hf_writer"
ATTRIBUTES = b"*.parquet filter=lfs diff=lfs merge=lfs -text\n*.mp4 filter=lfs diff=lfs merge=lfs -text\n"


class Repo:
    def __init__(self, private=False):
        self.private, self.branches, self.tags, self.pulls = private, {}, {}, {}

    def refs(self):
        return self.branches | self.tags | self.pulls


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.env = {"HF_ENDPOINT": self.url, "HF_HUB_OFFLINE": "0", "NO_PROXY": "127.0.0.1", "HF_TOKEN": TOKEN}
        # With hf_xet installed, the client would send large files to a Xet store, and not try LFS.
        self.env |= {"HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
        self.clear()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def clear(self):
        self.repos, self.commits, self.lfs = {}, {}, {}
        self.downloads, self.uploads, self.writes = [], [], []
        self.before = {}  # by route: called once before it is served; a status that it returns is the reply

    def commit(self, repo, files, branch="main"):
        sha = hashlib.sha1(str(len(self.commits)).encode()).hexdigest()
        self.commits[sha] = dict(files)
        self.lfs |= {sha256(data): data for name, data in files.items() if is_large(name)}
        refs = self.repos.setdefault(repo, Repo())
        (refs.pulls if branch.startswith("refs/pr/") else refs.branches)[branch] = sha
        return sha

    def files(self, repo, revision="main"):
        return self.commits[self.repos[repo].refs().get(revision, revision)]

    def stop(self):
        self.shutdown()
        self.server_close()


class Client:
    """Calls curate in a process of its own, since the Hub's client reads its address once, on import."""

    def __init__(self, env):
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _enter, [env])
        self.env, self.notes = {}, ""

    def run(self, function, *arguments, **options):
        result, self.notes = self._pool.submit(_call, self.env, function, arguments, options).result()
        return result

    def __getattr__(self, name):
        return lambda *arguments, **options: self.run(name, *arguments, **options)

    def close(self):
        self._pool.shutdown()


def _enter(env):
    os.environ.update(env)
    from huggingface_hub import constants

    assert env["HF_ENDPOINT"] == constants.ENDPOINT


def _call(env, function, arguments, options):
    os.environ.update(env)
    notes = logging.handlers.BufferingHandler(1000)
    logging.getLogger("curate").handlers = [notes]
    result = (getattr(curate, function) if isinstance(function, str) else function)(*arguments, **options)
    return result, "\n".join(record.getMessage() for record in notes.buffer)


def is_large(name):
    return name.endswith((".parquet", ".mp4"))


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def blob_id(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def entry(name, data):
    """git holds only a pointer to a large file, so its id says nothing of the bytes."""
    listed = {"type": "file", "path": name, "size": len(data), "oid": blob_id(data)}
    if is_large(name):
        lfs = {"oid": sha256(data), "size": len(data), "pointerSize": 130}
        listed |= {"oid": blob_id(lfs["oid"].encode()), "lfs": lfs}
    return listed


class Refusal(Exception):
    def __init__(self, status, code="", message=""):
        self.status, self.headers = status, {"X-Error-Code": code, "X-Error-Message": message or code}


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        self.hub, url = self.server, urlparse(self.path)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.query = parse_qs(url.query)
        try:
            self.route(url.path)
        except Refusal as refusal:
            self.reply({}, refusal.status, refusal.headers)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = serve

    def route(self, path):
        token = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        in_repo = r"/(?:api/)?datasets/([^/]+/[^/]+?)(?:\.git/info/lfs/objects)?(?:/([\w-]+)(?:/([^/]+)/?(.*))?)?"
        if match := re.fullmatch(in_repo, path):
            self.id, kind, *arguments = (unquote(part or "") for part in match.groups())
            self.repo = self.hub.repos.get(self.id)
            if not self.repo or (self.repo.private and not token):
                raise Refusal(404 if token else 401, "RepoNotFound")
        else:
            kind, *arguments = path.removeprefix("/api").strip("/").split("/")
        kind = kind.replace("-", "_") or "revision"
        if self.command == "DELETE":
            kind = f"delete_{kind}"
        if self.command in ("POST", "DELETE") and kind != "validate_yaml":
            if not token:
                raise Refusal(403, message="This token may not write here")
            self.hub.writes.append(kind)
        if status := self.hub.before.pop(kind, lambda: None)():
            raise Refusal(status, message="Injected failure")
        if not hasattr(self, f"on_{kind}"):
            raise Refusal(404)
        getattr(self, f"on_{kind}")(*arguments)

    def find(self, revision):
        sha = self.repo.refs().get(revision or "main", revision)
        if sha not in self.hub.commits:
            raise Refusal(404, "RevisionNotFound")
        return sha, self.hub.commits[sha]

    def on_revision(self, revision, _):
        sha, files = self.find(revision)
        siblings = [{"rfilename": name} for name in files]
        self.reply({"id": self.id, "sha": sha, "private": self.repo.private, "siblings": siblings})

    def on_refs(self, *_):
        def listed(refs, kind):
            return [{"name": name, "ref": f"refs/{kind}/{name}", "targetCommit": sha} for name, sha in refs.items()]

        self.reply(
            {"branches": listed(self.repo.branches, "heads"), "tags": listed(self.repo.tags, "tags"), "converts": []}
        )

    def on_tree(self, revision, folder):
        files = self.find(revision)[1]
        folders = [{"type": "directory", "path": name.rpartition("/")[0], "oid": "0"} for name in files if "/" in name]
        self.reply(folders[:1] + [entry(name, data) for name, data in files.items() if name.startswith(folder)])

    def on_resolve(self, revision, name):
        sha, files = self.find(revision)
        if name not in files:
            return self.reply({}, 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": sha})
        self.hub.downloads += [name] * (self.command == "GET")
        etag = (sha256 if is_large(name) else blob_id)(files[name])
        return self.reply(files[name], 200, {"X-Repo-Commit": sha, "ETag": f'"{etag}"'})

    def on_repos(self, _):
        asked = json.loads(self.body)
        repo = f"{asked['organization']}/{asked['name']}"
        if repo in self.hub.repos:
            raise Refusal(409)
        self.hub.repos[repo] = Repo(bool(asked.get("private")) or asked.get("visibility") == "private")
        self.hub.commit(repo, {".gitattributes": ATTRIBUTES})
        self.reply({"url": f"{self.hub.url}/datasets/{repo}"})

    def on_validate_yaml(self):
        self.reply({"errors": [], "warnings": []})

    def on_preupload(self, revision, _):
        asked, files = json.loads(self.body), self.find(revision)[1]
        ignored = asked.get("gitIgnore", files.get(".gitignore", b"").decode()).split()

        def answer(name):
            oid = (sha256 if is_large(name) else blob_id)(files[name]) if name in files else None
            ignore = any(fnmatch.fnmatch(name, pattern) for pattern in ignored)
            return {
                "path": name,
                "uploadMode": "lfs" if is_large(name) else "regular",
                "shouldIgnore": ignore,
                "oid": oid,
            }

        self.reply({"files": [answer(file["path"]) for file in asked["files"]]})

    def on_batch(self, *_):
        objects = json.loads(self.body)["objects"]
        for each in objects:
            if each["oid"] not in self.hub.lfs:
                each["actions"] = {"upload": {"href": f"{self.hub.url}/store/{each['oid']}"}}
        self.reply({"transfer": "basic", "objects": objects})

    def on_store(self, oid):
        if sha256(self.body) != oid:
            raise Refusal(400, message="The content does not match its hash")
        self.hub.lfs[oid] = self.body
        self.hub.uploads.append(oid)
        self.reply({})

    def on_commit(self, revision, _):
        header, *lines = map(json.loads, self.body.splitlines())
        parent, files = self.find(revision)
        if header["value"].get("parentCommit", parent) != parent:
            raise Refusal(412, message="A commit has happened since")
        files = dict(files)
        for kind, value in ((line["key"], line["value"]) for line in lines):
            if kind == "deletedFile":
                del files[value["path"]]
            else:
                files[value["path"]] = (
                    base64.b64decode(value["content"]) if kind == "file" else self.hub.lfs[value["oid"]]
                )
        number = len(self.repo.pulls) + 1
        sha = self.hub.commit(self.id, files, f"refs/pr/{number}" if "create_pr" in self.query else revision)
        if status := self.hub.before.pop("commit_reply", lambda: None)():
            raise Refusal(status)
        home = f"{self.hub.url}/datasets/{self.id}"
        self.reply(
            {"commitUrl": f"{home}/commit/{sha}", "commitOid": sha, "pullRequestUrl": f"{home}/discussions/{number}"}
        )

    def on_branch(self, name, _):
        self.add_ref(self.repo.branches, name, json.loads(self.body).get("startingPoint"))

    def on_tag(self, revision, _):
        self.add_ref(self.repo.tags, json.loads(self.body)["tag"], revision)

    def add_ref(self, refs, name, revision):
        if name in self.repo.refs():
            raise Refusal(409, message="The reference exists")
        refs[name] = self.find(revision)[0]
        self.reply({})

    def on_delete_tag(self, name, _):
        if not self.repo.tags.pop(name, None):
            raise Refusal(404, "RevisionNotFound")
        self.reply({})

    def reply(self, content, status=200, headers=None):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for key, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(key, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass
