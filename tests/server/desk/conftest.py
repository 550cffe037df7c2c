import pytest
from support.desk_fixtures import *  # noqa: F403 - shared with tests/desk
from support.desks import PASSWORD
from support.servers import post_form, run_server

from classmark.desk import accounts


@pytest.fixture
def token(desk):
    return accounts.create_token(desk, "tests")


@pytest.fixture
def server(desk):
    with run_server("desk", "serve", desk.directory) as server:
        yield server


@pytest.fixture
def editor_client(server):
    """An HTTP client that is signed in as an editor."""
    with server.create_client() as client:
        assert post_form(client, "/sign-in", name="ed", password=PASSWORD).status_code == 303
        yield client
