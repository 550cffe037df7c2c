"""Render auto-escaped HTML pages, which may load only their own inline style and script."""

import hashlib
import json
from base64 import b64encode
from http import HTTPStatus
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from classmark.server import limits

_INLINE_ASSETS = {
    name: Markup((Path(__file__).parent / "templates" / file_name).read_text(encoding="utf-8"))
    for name, file_name in (("style", "style.css"), ("script", "shortcuts.js"))
}
_STATUS_LABELS = {
    "ok": "Sure",
    "unsure": "Unsure",
    "out_of_scope": "Out of scope",
    "empty": "No text",
}


def build_content_policy(*sources: str) -> str:
    """Return a Content Security Policy that allows the inline style and script, and `sources`."""
    directives = ["default-src 'none'", "img-src data:", "base-uri 'none'", "form-action 'self'"]
    directives.append("frame-ancestors 'none'")
    for name, content in _INLINE_ASSETS.items():
        digest = b64encode(hashlib.sha256(content.encode()).digest()).decode()
        directives.append(" ".join([f"{name}-src 'sha256-{digest}'", *sources]))
    return "; ".join(directives)


CONTENT_POLICY = build_content_policy()


class PageRenderer:
    """Renders the templates of `packages` and of this package."""

    def __init__(self, *packages: str) -> None:
        loaders = [PackageLoader(package) for package in (*packages, __package__)]
        self._environment = Environment(
            loader=ChoiceLoader(loaders), autoescape=True, undefined=StrictUndefined,
            trim_blocks=True, auto_reload=False,
        )  # fmt: skip
        self._environment.globals.update(_INLINE_ASSETS, status_labels=_STATUS_LABELS)
        self._environment.globals["max_upload_megabytes"] = limits.MAX_UPLOAD_BYTES // 10**6
        self._environment.filters["percent"] = lambda value: "" if value is None else f"{value:.0%}"

    def render_page(self, name: str, status_code: int = 200, /, **variables: Any) -> HTMLResponse:
        """Return a response with `status_code` and the template `name` filled with `variables`."""
        html = self._environment.get_template(f"{name}.html").render(variables)
        return HTMLResponse(html.encode(errors="replace"), status_code)


render_page = PageRenderer().render_page


def is_api_request(request: Request) -> bool:
    """Return whether `request` is for an API route rather than an HTML page."""
    return bool(request.scope["path"].startswith(("/v1/", "/metrics", "/openapi.json", "/healthz")))


def build_error_response(request: Request, error: HTTPException) -> Response:
    """Return `error` as JSON if `request` is for the API, and otherwise as an HTML page."""
    status_code, message = error.status_code, error.detail
    if request.scope["path"].startswith("/v1/projects"):
        return _build_annif_error_response(error)
    if is_api_request(request):
        body = json.dumps({"detail": message})
        return Response(body, status_code, error.headers, "application/json")
    page = render_page("error", status_code, title=HTTPStatus(status_code).phrase, message=message)
    page.headers.update(error.headers or {})
    return page


def _build_annif_error_response(error: HTTPException) -> Response:
    """Annif's API has RFC 9457 problem details, 400 for invalid input, and 413 as plain text."""
    if error.status_code == 413:
        return Response(error.detail, 413, error.headers, "text/plain")
    status = HTTPStatus(400 if error.status_code == 422 else error.status_code)
    body = {"type": "about:blank", "title": status.phrase, "status": status, "detail": error.detail}
    return Response(json.dumps(body), status.value, error.headers, "application/problem+json")
