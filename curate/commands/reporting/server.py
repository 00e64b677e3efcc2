"""The page's server. It listens on loopback, knows a few fixed routes, and takes no file name from a request."""

import json
import secrets
import socket
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from curate.errors import CurateError, Undefined
from curate.review.page import page, plotly_script

if TYPE_CHECKING:
    from curate.commands.reporting.session import Session

HOST = "127.0.0.1"
LARGEST_SAVE = 64 * 2**20
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
KEPT = {"Cache-Control": "private, max-age=3600"}
WRONG_ADDRESS = "Open the whole address that `curate report` printed. It is another each time the command is run."


def application(session: "Session", token: str) -> Starlette:
    """The Host check stops DNS rebinding, the token other sites and users, and the Origin check writes from afar."""

    def route(path: str, answer: Callable[..., Response], method: str = "GET") -> Route:
        return Route("/{token}/" + path, _guarded(answer, token), methods=[method])

    def thumbnail(episode: int, content: str) -> Response:
        kind, data = session.media(episode, content).thumbnail(episode)
        return Response(data, headers=KEPT, media_type=kind)

    def clip(episode: int, content: str, camera: int, form: str) -> Response:
        kind, data = session.media(episode, content).clip(episode, camera, form)
        return Response(data, media_type=kind)

    episode = "episodes/{episode:int}/{content}"
    routes = [
        route("", lambda: Response(page(), media_type="text/html")),
        route("plotly.js", lambda: Response(plotly_script(), headers=KEPT, media_type="text/javascript")),
        route("overview", lambda: _json(session.overview())),
        route("flagged/{version}", lambda version: _json(session.flagged(version))),
        route("version", lambda: _json(session.version())),
        route(episode, lambda episode, content: _json(session.media(episode, content).details(episode))),
        route(f"{episode}/thumbnail", thumbnail),
        route(episode + "/clips/{camera:int}/{form}", clip),
        route("save", lambda body: _json(session.save(body)), "POST"),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])],
        exception_handlers={404: lambda *_: PlainTextResponse(WRONG_ADDRESS, 404, HEADERS)},
    )


def _guarded(answer: Callable[..., Response], token: str) -> Callable[[Request], Awaitable[Response]]:
    async def respond(request: Request) -> Response:
        arguments, headers = dict(request.path_params), request.headers
        if not secrets.compare_digest(arguments.pop("token").encode(errors="replace"), token.encode()):
            return PlainTextResponse(WRONG_ADDRESS, 403)
        if request.method == "POST":
            if (
                headers.get("origin") != f"http://{headers['host']}"
                or headers.get("content-type") != "application/json"
            ):
                return PlainTextResponse("Only the report page may save.", 403)
            if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > LARGEST_SAVE:
                return PlainTextResponse(f"A save states its length, which is at most {LARGEST_SAVE:,} bytes.", 413)
            arguments["body"] = await request.body()
        try:
            return await run_in_threadpool(answer, **arguments)
        except Undefined as reason:
            return PlainTextResponse(str(reason).encode(errors="replace"), 404)
        except CurateError as error:
            return PlainTextResponse(str(error).encode(errors="replace"), 409)

    async def endpoint(request: Request) -> Response:
        response = await respond(request)
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    return endpoint


def _json(content: Any) -> Response:
    return Response(json.dumps(content, allow_nan=False, separators=(",", ":")), media_type="application/json")


class Server:
    """Serves from a thread until it is closed, so that it works in a notebook too."""

    def __init__(self, session: "Session", port: int | None, usual_port: int) -> None:
        listener, token = _listen(port, usual_port), secrets.token_urlsafe(16)
        self.url = f"http://{HOST}:{listener.getsockname()[1]}/{token}/"
        quiet: dict[str, Any] = {"log_config": None, "log_level": "error", "access_log": False}
        config = uvicorn.Config(application(session, token), lifespan="off", ws="none", proxy_headers=False, **quiet)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Until Ctrl-C."""
        with self, suppress(KeyboardInterrupt):
            while self._thread.is_alive():
                threading.Event().wait(0.2)

    def close(self) -> None:
        """A save that is under way ends first."""
        self._server.should_exit = True
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<curate report at {self.url}>"


def _listen(port: int | None, usual_port: int) -> socket.socket:
    if port is None:
        with suppress(OSError):
            return socket.create_server((HOST, usual_port))
    try:
        return socket.create_server((HOST, port or 0))
    except OSError as error:
        raise CurateError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another, or leave --port out."
        ) from None
