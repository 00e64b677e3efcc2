"""Joining a Ray cluster, or starting one."""

import logging
import os
import re
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

from curate.errors import CurateError
from curate.executor import Executor

CONNECT_SECONDS = 5
LOOPBACK = ("localhost", "127.0.0.1", "::1")


@contextmanager
def connected(address: str) -> Iterator[Executor]:
    """A connection that the caller already has is used, and left open."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")  # under uv, Ray would upload the current folder
    import ray

    from curate.cluster.shards import OnRay

    with ExitStack() as stack:
        if not ray.is_initialized():
            own: dict[str, Any] = {"include_dashboard": False} if address == "local" else {}
            try:
                if address == "local" or (address != "auto" and _only_on_loopback(address)):
                    stack.enter_context(_kept_on_loopback())
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own)
            except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
                raise CurateError(
                    f"Cannot reach Ray at {address}: {str(error).splitlines()[0].rstrip('.')}. "
                    "Give the head's HOST:PORT, `auto` on one of its nodes, or `local` to start a cluster."
                ) from error
            stack.callback(ray.shutdown)
        stack.callback((executor := OnRay()).dismiss)
        yield executor


@contextmanager
def _kept_on_loopback() -> Iterator[None]:
    """Despite its name, this switch alone stops Ray from swapping 127.0.0.1 for the machine's network address."""
    with (
        patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
    ):
        yield


def _only_on_loopback(address: str) -> bool:
    """Raises if nothing listens at the address, where Ray itself would keep trying for minutes."""
    from ray.util import get_node_ip_address

    if not (parts := re.fullmatch(r"\[?([\w.:-]+)\]?:([0-9]{1,5})", address)) or int(parts[2]) >= 2**16:
        raise ValueError("that is no address")
    socket.create_connection((parts[1], int(parts[2])), CONNECT_SECONDS).close()
    try:
        if parts[1] in LOOPBACK:
            socket.create_connection((get_node_ip_address(), int(parts[2])), CONNECT_SECONDS).close()
    except OSError:
        return True
    return False
