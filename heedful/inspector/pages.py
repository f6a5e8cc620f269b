"""The inspector, and one response as a page of its own. Both are single files that may load nothing else."""

import base64
import hashlib
import html
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

FOLDER = Path(__file__).parent
SCRIPTS = (
    *("dom", "values", "state", "service", "scoring"),
    *("schema", "editing", "search", "controls", "lists", "form"),
    *("figures", "evidence", "results", "card", "page"),
)


def picture_url(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()


def page(saved: Mapping[str, Any] | None) -> str:
    script = '"use strict";\n' + "\n".join((FOLDER / f"{name}.js").read_text(encoding="utf-8") for name in SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(FOLDER), autoescape=True)
    templates.policies["json.dumps_kwargs"] = {}  # a request's fields keep their order
    return templates.get_template("page.html").render(script=script, digest=digest, saved=saved)


@cache
def inspector_page() -> str:
    return page(None)


def response_page(
    request: Mapping[str, Any], response: Mapping[str, Any], pictures: Mapping[str, bytes], notes: list[str]
) -> str:
    urls, time = [[item, picture_url(jpeg)] for item, jpeg in pictures.items()], datetime.now(UTC).isoformat()
    return page({"request": request, "response": response, "pictures": urls, "notes": notes, "time": time})


def framed(document: str) -> str:
    """For a notebook, whose own styles and scripts must neither touch the page nor be touched by it."""
    style = "width: 100%; height: 640px; border: 1px solid #ccc"
    attributes = f'title="Explanation" sandbox="allow-scripts" style="{style}"'
    return f'<iframe {attributes} srcdoc="{html.escape(document)}"></iframe>'
