"""Authentication and CSRF checks. Anonymous requests are rejected except on `_PUBLIC_PATHS`."""

import secrets
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, Form, HTTPException, Path, Request, Response
from fastapi.responses import RedirectResponse

from classmark.core.runtime.secret_tokens import generate_secret, hash_secret
from classmark.desk import accounts
from classmark.desk.desk import Desk
from classmark.server.app_factory import build_unauthorized_response, get_bearer_token
from classmark.server.templating import PageRenderer, build_error_response, is_api_request

_PUBLIC_PATHS = ("/", "/upload", "/submit", "/sign-in", "/healthz")
_COOKIE_NAME = "classmark_desk"
_RENDERER = PageRenderer("classmark.server.desk")


@dataclass(frozen=True)
class RequestContext:
    """A request, its desk, and the name of the authenticated editor, if any."""

    desk: Desk
    request: Request
    cookie_secret: str
    """Random for each browser. Signing in replaces it with a session secret."""
    editor: str | None

    @property
    def csrf_token(self) -> str:
        """The form field `form_key`. Another site cannot know it, so it cannot forge a form."""
        return hash_secret(f"form {self.cookie_secret}")

    @property
    def client_address(self) -> str:
        """The client's IP address, or an empty string."""
        return self.request.client.host if self.request.client else ""

    def render_page(self, name: str, status_code: int = 200, /, **variables: Any) -> Response:
        """Return the template `name` with `variables` and `status_code`; set a missing cookie."""
        page = _RENDERER.render_page(name, status_code, context=self, **variables)
        has_cookie = _COOKIE_NAME in self.request.cookies
        return page if has_cookie else self.set_cookie(page, self.cookie_secret)

    def set_cookie(self, response: Response, secret: str) -> Response:
        """Set the desk's cookie to `secret` on `response`, and return `response`."""
        max_age = int(accounts.SESSION_LIFETIME.total_seconds())
        is_https = self.request.url.scheme == "https"
        response.set_cookie(
            _COOKIE_NAME, secret, max_age, httponly=True, samesite="lax", secure=is_https
        )
        return response


def redirect_to(path: str) -> Response:
    """Return a 303 redirect to `path`."""
    return RedirectResponse(path, 303)


def authorize_request(desk: Desk, request: Request) -> Response | None:
    """Authenticate `request` and attach its context; return a rejection, or None to proceed."""
    path, is_read_only = request.scope["path"], request.method in ("GET", "HEAD")
    secret, editor, is_api = request.cookies.get(_COOKIE_NAME), None, is_api_request(request)
    if (is_api or path == "/docs") and (token := get_bearer_token(request)):
        editor = accounts.get_token_user(desk, token)
    elif secret and (is_read_only or not is_api):  # API writes have no CSRF token
        editor = accounts.get_session_user(desk, secret)
    context = RequestContext(desk, request, secret or generate_secret(), editor)
    request.state.context = context
    if editor:
        return None
    if path not in _PUBLIC_PATHS:
        if is_api:
            return build_unauthorized_response(request)
        return redirect_to(f"/sign-in?{urlencode({'next': path})}" if is_read_only else "/sign-in")
    if path == "/upload" and not is_read_only:
        limit, window = desk.settings.max_uploads_per_hour, timedelta(hours=1)
        if not accounts.record_attempt(desk, f"upload {context.client_address}", limit, window):
            return build_error_response(request, build_rate_limit_error("uploads", window))
    return None


def build_rate_limit_error(noun: str, window: timedelta) -> HTTPException:
    """Return the 429 error for too many of the plural `noun` within `window`."""
    seconds = int(window.total_seconds())
    message = f"There have been too many {noun} from here. Try again in {seconds // 60} minutes."
    return HTTPException(429, message, {"Retry-After": str(seconds)})


async def _get_context(request: Request) -> RequestContext:
    return request.state.context


async def _verify_csrf(request: Request, form_key: Annotated[str, Form()] = "") -> RequestContext:
    context: RequestContext = request.state.context
    is_same_origin = request.headers.get("sec-fetch-site", "none") in ("same-origin", "none")
    is_valid_token = secrets.compare_digest(hash_secret(form_key), hash_secret(context.csrf_token))
    if not is_same_origin or not is_valid_token:
        raise HTTPException(403, "This form is out of date, or cookies are off. Load it again.")
    return context


Context = Annotated[RequestContext, Depends(_get_context)]
FormContext = Annotated[RequestContext, Depends(_verify_csrf)]
"""The context of a form submission that passed the CSRF check."""
FormText = Annotated[str, Form()]
PathId = Annotated[int, Path(alias="number")]
"""The `{number}` in a page's route pattern, which is also a label value in the metrics."""
