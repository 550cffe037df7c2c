"""Middleware for every request: authorization, a body size limit, security headers and metrics."""

import time
from collections.abc import Awaitable, Callable, Container
from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from classmark.server import limits, metrics
from classmark.server.templating import build_error_response, is_api_request

Authorizer = Callable[[Request], Awaitable[Response | None]]
"""Inspects a request before its body is read; returns a rejection, or None to run the route."""

_SECURITY_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]
_MULTIPART_OVERHEAD_BYTES = 500_000  # allowed for the parts of an upload other than the file


@dataclass(frozen=True)
class RequestMiddleware:
    """Wraps `app`; `upload_paths` are the URL paths that accept bodies up to the upload limit."""

    app: ASGIApp
    authorize: Authorizer
    upload_paths: Container[str]
    content_policy: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request, start_time, status_code, body_size = Request(scope), time.perf_counter(), 500, 0
        limit = limits.MAX_JSON_BYTES if is_api_request(request) else limits.MAX_FORM_BYTES
        max_bytes = limit
        if scope["path"] in self.upload_paths:
            limit = limits.MAX_UPLOAD_BYTES
            max_bytes = limit + _MULTIPART_OVERHEAD_BYTES

        async def receive_within_limit() -> Message:
            nonlocal body_size
            message = await receive()
            if (body_size := body_size + len(message.get("body", b""))) > max_bytes:
                raise build_size_error(limit)
            return message

        async def send_with_headers(message: Message) -> None:
            nonlocal status_code
            if message["type"] == "http.response.start":
                status_code = message["status"]
                policy_header = (b"content-security-policy", self.content_policy.encode())
                message["headers"] = [*message["headers"], policy_header, *_SECURITY_HEADERS]
            await send(message)

        try:
            rejection = await self.authorize(request)
            if rejection is None and int(request.headers.get("content-length", 0)) > max_bytes:
                rejection = build_error_response(request, build_size_error(limit))
            await (rejection or self.app)(scope, receive_within_limit, send_with_headers)
        finally:
            route = getattr(scope.get("route"), "path", "other")
            metrics.record_request(route, status_code, time.perf_counter() - start_time)


def build_size_error(max_bytes: int) -> HTTPException:
    """Return the 413 error for a body larger than `max_bytes`."""
    return HTTPException(413, f"That is too large. The limit is {max_bytes // 1_000_000} MB.")
