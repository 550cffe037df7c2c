"""The application of `classmark label`, which only its own page may use.

The page and its scripts are public and contain no data. The API needs the secret from the address
as a bearer token. A cookie would not do, because browsers send it to every port of a host.
"""

import secrets
from pathlib import Path

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException

from classmark.core.runtime.secret_tokens import hash_secret
from classmark.server import app_factory
from classmark.server.labelling.routes import build_router
from classmark.server.templating import PageRenderer, build_content_policy, build_error_response
from classmark.workflows.labelling.session.session import LabellingSession

_LOOPBACK_NAMES = ("127.0.0.1", "localhost")
_CONTENT_POLICY = "; ".join(
    [build_content_policy("'self'"), "connect-src 'self'", "require-trusted-types-for 'script'"]
)
# Explicit, because `mimetypes` reads the Windows registry, which may give text/plain for scripts.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}


def create_app(session: LabellingSession, secret: str) -> FastAPI:
    """Return the application for `session`, whose API needs the bearer token `secret`."""
    secret_digest, renderer = hash_secret(secret), PageRenderer(__package__)
    assets = {path.name: path for path in (Path(__file__).parent / "static").iterdir()}

    async def authorize_request(request: Request) -> Response | None:
        path, host = request.scope["path"], request.headers.get("host", "")
        # Any port is allowed, for a tunnel. After DNS rebinding, the name is the other site's.
        if host.partition(":")[0] not in _LOOPBACK_NAMES:
            return _build_forbidden_response(request, "The Host must be 127.0.0.1 or localhost.")
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return _build_forbidden_response(request, "Requests from another origin are refused.")
        if path in ("/", "/healthz") or path.startswith("/static/"):
            return None
        token_digest = hash_secret(app_factory.get_bearer_token(request))
        if secrets.compare_digest(token_digest, secret_digest):
            return None
        return app_factory.build_unauthorized_response(request)

    app = app_factory.create_base_app(
        "classmark label", authorize_request, (), True, content_policy=_CONTENT_POLICY
    )
    app.include_router(build_router(session))

    @app.get("/", include_in_schema=False)
    async def show_page() -> Response:
        return renderer.render_page("labelling", modules=[x for x in assets if x.endswith(".js")])

    @app.get("/static/{name}", include_in_schema=False)
    async def get_asset(name: str) -> Response:
        if not (path := assets.get(name)):
            raise HTTPException(404, "There is no such file.")
        return Response(path.read_bytes(), media_type=_MEDIA_TYPES.get(path.suffix))

    @app.get("/healthz")
    async def check_health() -> dict[str, str]:
        return {"status": "ok"}

    return app


def _build_forbidden_response(request: Request, message: str) -> Response:
    return build_error_response(request, HTTPException(403, message))
