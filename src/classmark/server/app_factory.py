"""Create a FastAPI application with the middleware and error handling of every classmark server."""

from collections.abc import Container
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from classmark.core.errors import ClassmarkError
from classmark.core.version import __version__
from classmark.server.middleware import Authorizer, RequestMiddleware
from classmark.server.templating import CONTENT_POLICY, build_error_response


def create_base_app(
    title: str,
    authorize: Authorizer,
    upload_paths: Container[str],
    require_token: bool,
    lifespan: Any = None,
    content_policy: str = CONTENT_POLICY,
) -> FastAPI:
    """Return an application without routes.

    Args:
        title: The title in the OpenAPI document.
        authorize: Called for every request, before its body is read.
        upload_paths: The URL paths that accept bodies up to the upload limit.
        require_token: Declare bearer authentication in the OpenAPI document.
        lifespan: The FastAPI lifespan handler, if any.
        content_policy: The Content Security Policy of every response.
    """
    # FastAPI's built-in documentation pages load their scripts from another host.
    app = FastAPI(
        title=title, version=__version__, docs_url=None, redoc_url=None, lifespan=lifespan
    )
    app.add_middleware(RequestMiddleware, authorize, upload_paths, content_policy)
    for error_type in (HTTPException, ClassmarkError, RequestValidationError):
        app.add_exception_handler(error_type, _handle_error)
    build_default_spec = app.openapi

    def build_spec() -> dict[str, Any]:
        spec = build_default_spec()
        schemas = spec["components"]["schemas"]
        schemas.pop("ValidationError", None)
        error_properties = {"detail": {"type": "string"}}
        schemas["HTTPValidationError"] = {"type": "object", "properties": error_properties}
        if require_token:
            spec["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
            spec["security"] = [{"token": []}]
        return spec

    app.openapi = build_spec  # type: ignore[method-assign]
    return app


def get_bearer_token(request: Request) -> str:
    """Return the bearer token of `request`, or an empty string."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def build_unauthorized_response(request: Request) -> Response:
    """Return the 401 response to a `request` without a valid bearer token."""
    message = "This needs the header `Authorization: Bearer TOKEN`, with a valid token."
    error = HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
    return build_error_response(request, error)


async def _handle_error(request: Request, error: Exception) -> Response:
    if not isinstance(error, HTTPException):
        error = HTTPException(422, _format_error(error))
    return build_error_response(request, error)


def _format_error(error: Exception) -> str:
    if not isinstance(error, RequestValidationError):
        return str(error)
    if isinstance(error.body, bytes):
        return "Send JSON, with the header `Content-Type: application/json`."
    # Omit the input values, which may be very large or private.
    details = error.errors()[:5]
    return "; ".join(f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}" for detail in details)
