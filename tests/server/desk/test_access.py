"""Authentication, CSRF protection and rate limits."""

import re

from support.desks import PASSWORD, build_manuscript, submit_new_papers
from support.servers import get_hidden_field, post_form, run_server

from classmark.desk import accounts
from classmark.desk.submissions import inbox
from classmark.server.desk import (
    admin_routes,
    api_routes,
    auth_routes,
    author_routes,
    editor_routes,
)
from classmark.server.prediction.routes import build_prediction_router

PUBLIC_PATHS = {"/", "/upload", "/submit", "/sign-in", "/healthz"}
ROUTE_MODULES = (api_routes, author_routes, editor_routes, admin_routes, auth_routes)
ROUTES = [
    (method, route.path)
    for router in (build_prediction_router(None), *(module.router for module in ROUTE_MODULES))
    for route in router.routes
    for method in route.methods
]


def fill_path_parameters(path, row_id):
    return re.sub("{.*?}", str(row_id), path)


def test_anonymous_client_reaches_only_public_routes(desk, server, token):
    (paper_id,) = submit_new_papers(desk, 1)
    accounts.revoke_tokens(desk, "tests")
    routes = (*ROUTES, ("GET", "/openapi.json"))
    private_routes = [(method, path) for method, path in routes if path not in PUBLIC_PATHS]
    assert len(private_routes) > 20
    for invalid_token in (None, token):
        with server.create_client(invalid_token) as client:
            form = {"form_key": get_hidden_field(client.get("/"), "form_key")}
            for method, path in private_routes:
                response = client.request(method, fill_path_parameters(path, paper_id), data=form)
                if path.startswith(("/v1/", "/metrics", "/openapi.json")):
                    assert response.status_code == 401, path
                else:
                    assert response.status_code == 303, path
                    assert response.headers["location"].startswith("/sign-in"), path
    assert inbox.get_submission(desk, paper_id).state == "open"


def test_forms_require_csrf_token_and_sign_out_ends_session(desk, server, editor_client):
    (paper_id,) = submit_new_papers(desk, 1)
    with server.create_client() as other_client:
        foreign_form = {"form_key": get_hidden_field(other_client.get("/"), "form_key")}
    valid_form = {"form_key": get_hidden_field(editor_client.get("/"), "form_key")}
    patterns = [path for method, path in ROUTES if method == "POST" and not path.startswith("/v1")]
    for pattern in patterns:
        path = fill_path_parameters(pattern, paper_id)
        for form in ({}, foreign_form):
            assert editor_client.post(path, data=form).status_code == 403, path
        headers = {"Sec-Fetch-Site": "same-site"}
        assert editor_client.post(path, data=valid_form, headers=headers).status_code == 403, path
    response = editor_client.put(f"/v1/submissions/{paper_id}/topic", json={"topic": "x"})
    assert response.status_code == 401

    session_cookies = dict(editor_client.cookies)
    assert editor_client.get("/inbox").status_code == 200
    post_form(editor_client, "/sign-out")
    editor_client.cookies = session_cookies
    assert editor_client.get("/inbox").status_code == 303
    stored_bytes = b"".join(path.read_bytes() for path in desk.directory.glob("desk.*"))
    for secret in (PASSWORD, *session_cookies.values()):
        assert secret.encode() not in stored_bytes


def test_rate_limits_apply_only_to_anonymous_clients(desk, update_settings, token):
    update_settings(max_uploads_per_hour=3)
    files = {"file": ("a.md", build_manuscript("Maize", "Soil and yields."))}
    with (
        run_server("desk", "serve", desk.directory) as server,
        server.create_client() as client,
        server.create_client(token) as api_client,
    ):
        status_codes = [post_form(client, "/upload", files).status_code for _ in range(4)]
        assert status_codes == [200, 200, 200, 429]
        for _ in range(5):
            assert api_client.post("/v1/submissions", files=files).status_code == 201
        response = post_form(client, "/sign-in", name="ed", password=PASSWORD, next="//example.org")
        assert response.headers["location"] == "/inbox"
        for index in range(auth_routes.MAX_FAILURES):
            client.headers["X-Forwarded-For"] = f"192.0.2.{index}"
            assert post_form(client, "/sign-in", name="ed", password="guess").status_code == 401
        response = post_form(client, "/sign-in", name="ed", password=PASSWORD)
        assert (response.status_code, response.headers["retry-after"]) == (429, "600")
