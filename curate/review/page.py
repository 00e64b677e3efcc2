"""Assembling the page. It is the same whether it is served or saved, except that a saved one carries its data."""

import gzip
import json
import secrets
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import Any

from curate.review.packing import text

SIGNATURE = "<!doctype html>\n<!-- curate report -->\n"


def plotly_script() -> Path:
    """From plotly's wheel, without importing it."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


def page(carried: dict[str, Any] | None = None) -> str:
    """Only scripts with this page's nonce run, and the page can reach nothing but its own server, if it has one."""
    assets = sorted(files("curate.review").joinpath("static").iterdir(), key=lambda asset: asset.name)
    sources = {asset.name: asset.read_text("utf-8") for asset in assets if asset.is_file()}
    modules = {
        name.removesuffix(".js"): "data:text/javascript;base64," + text(f"{source}\n//# sourceURL={name}".encode())
        for name, source in sources.items()
        if name.endswith(".js")
    }
    nonce, own = secrets.token_urlsafe(16), "'self'" if carried is None else ""
    policy = (
        f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; img-src data: blob: {own}; "
        f"""media-src blob:; connect-src {own or "'none'"}; base-uri 'none'; form-action 'none'"""
    )
    return SIGNATURE + Template(sources["page.html"]).substitute(
        policy=policy,
        nonce=nonce,
        styles="\n".join(source for name, source in sources.items() if name.endswith(".css")),
        modules=json.dumps({"imports": modules}),
        carried=json.dumps(carried, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c"),
    )


def packed_plotly() -> str:
    return text(gzip.compress(plotly_script().read_bytes(), 6, mtime=0))
