"""Assembling the page. It is the same whether it is served or saved, except that a saved one carries its data."""

import gzip
import json
import re
import secrets
from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import Any

from curate.review.packing import text

SIGNATURE = "<!doctype html>\n<!-- curate report -->\n"


# The bundle's last step, in which it sets up each of some fifty kinds of chart: plotly.register([a(), b(), ...]).
_REGISTRATION = re.compile(rb"\.register\(\[((?:[\w$]+\(\),?){30,})\]\)")
# What makes it a module of any kind. A browser parses the code inside twice, the second time while the page waits.
_WRAPPER = re.compile(rb"\(\s*function\(root, factory\).{,300}?this, \(\) => \{(.*)return Plotly;\s*\}\)\);\s*\Z", re.S)


@cache
def plotly_script() -> bytes:
    """From plotly's wheel, without importing it, and cut so that it holds up the page for a tenth of the time.

    Of the kinds of chart only bars are set up; scatter plots are built in. A bundle laid out otherwise stays whole.
    """
    spec = find_spec("plotly")
    assert spec and spec.origin
    script = (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_bytes()
    only_bars = b'.register([%b].find(load=>load().name=="bar")())'
    return _REGISTRATION.sub(lambda found: only_bars % found[1].replace(b"()", b""), _WRAPPER.sub(rb"\1", script))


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
        preload="" if carried else f'<link rel="preload" as="script" href="plotly.js" nonce="{nonce}">',
        styles="\n".join(source for name, source in sources.items() if name.endswith(".css")),
        modules=json.dumps({"imports": modules}),
        carried=json.dumps(carried, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c"),
    )


def packed_plotly() -> str:
    return text(gzip.compress(plotly_script(), 6, mtime=0))
