"""Sign-in and sign-out."""

import re
from datetime import timedelta

from fastapi import APIRouter, Response

from classmark.core.runtime.secret_tokens import generate_secret
from classmark.desk import accounts
from classmark.server.desk import request_context
from classmark.server.desk.request_context import Context, FormContext, FormText, redirect_to

MAX_FAILURES, _FAILURE_WINDOW = 10, timedelta(minutes=10)

router = APIRouter(include_in_schema=False)


@router.get("/sign-in")
def show_sign_in_form(context: Context, next: str = "") -> Response:
    """Render the sign-in form, which leads to the path `next`."""
    has_users = accounts.has_users(context.desk)
    return context.render_page("sign_in", next=next, name="", has_users=has_users)


@router.post("/sign-in")
def create_session(
    context: FormContext, name: FormText = "", password: FormText = "", next: FormText = ""
) -> Response:
    """Sign in with `name` and `password`, and redirect to `next` if it is a local path."""
    desk, rate_limit_key = context.desk, f"sign-in {context.client_address}"
    # Recorded before the password check, so that concurrent attempts cannot exceed the limit.
    attempt_id = accounts.record_attempt(desk, rate_limit_key, MAX_FAILURES, _FAILURE_WINDOW)
    if not attempt_id:
        raise request_context.build_rate_limit_error("tries", _FAILURE_WINDOW)
    if not (secret := accounts.create_session(desk, name, password)):
        variables = {"next": next, "name": name, "has_users": True}
        message = "That name and password do not match."
        return context.render_page("sign_in", 401, error_message=message, **variables)
    accounts.delete_attempt(desk, attempt_id)
    is_local_path = re.fullmatch(r"(/[a-z0-9]+)+", next)
    return context.set_cookie(redirect_to(next if is_local_path else "/inbox"), secret)


@router.post("/sign-out")
def delete_session(context: FormContext) -> Response:
    """End the session, replace its cookie, and redirect to the sign-in form."""
    accounts.delete_session(context.desk, context.cookie_secret)
    return context.set_cookie(redirect_to("/sign-in"), generate_secret())
