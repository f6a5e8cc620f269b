"""The inspector, and one response as a page of its own. Both are single files that may load nothing else."""

import base64
import hashlib
import html
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

FOLDER = Path(__file__).parent


def picture_url(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()


def page(scripts: tuple[str, ...], **values: Any) -> str:
    script = "\n".join(
        (FOLDER / name).read_text(encoding="utf-8") for name in ("dom.js", "evidence.js", "results.js", *scripts)
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(FOLDER), autoescape=True)
    return templates.get_template("page.html").render(script=script, digest=digest, **values)


@cache
def inspector_page() -> str:
    return page(("form.js", "inspector.js"), saved=None)


def response_page(response: Mapping[str, Any], pictures: Mapping[str, bytes], notes: list[str]) -> str:
    urls = [[item, picture_url(jpeg)] for item, jpeg in pictures.items()]
    return page(("saved.js",), saved={"response": response, "pictures": urls, "notes": notes})


def framed(document: str) -> str:
    """For a notebook, whose own styles and scripts must neither touch the page nor be touched by it."""
    style = "width: 100%; height: 640px; border: 1px solid #ccc"
    attributes = f'title="Explanation" sandbox="allow-scripts" style="{style}"'
    return f'<iframe {attributes} srcdoc="{html.escape(document)}"></iframe>'
