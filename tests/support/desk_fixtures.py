"""Desk fixtures. They use SQLite, and also PostgreSQL if CLASSMARK_TEST_POSTGRES is a URL."""

import os
import secrets
from dataclasses import replace

import pytest
import sqlalchemy as sql
from support.desks import CATALOGUE, PASSWORD

from classmark.desk import accounts
from classmark.desk.backup import copy_desk
from classmark.desk.desk import Desk
from classmark.desk.initialization import create_desk
from classmark.desk.settings import DeskSettings
from classmark.desk.storage.database import resolve_database_url
from classmark.io.loaders.labelled_files import read_labelled_files
from classmark.io.tables.read_options import ReadOptions


@pytest.fixture(params=["sqlite", "postgresql"])
def create_database(request, tmp_path):
    """A function that returns the URL of a new, empty database, or None for SQLite."""
    if request.param == "sqlite":
        yield lambda: None
        return
    if not (server_url := os.environ.get("CLASSMARK_TEST_POSTGRES")):
        pytest.skip("CLASSMARK_TEST_POSTGRES is not set")
    admin_url, database_names = resolve_database_url(server_url, tmp_path), []
    engine = sql.create_engine(admin_url, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:

        def create_postgres_database():
            database_names.append(name := f"desk_{secrets.token_hex(6)}")
            connection.exec_driver_sql(f"CREATE DATABASE {name}")
            return admin_url.set(database=name).render_as_string(hide_password=False)

        yield create_postgres_database
        for name in database_names:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
    engine.dispose()


@pytest.fixture(scope="session")
def catalogue_path(tmp_path_factory):
    CATALOGUE.write_csv(path := tmp_path_factory.mktemp("catalogue") / "papers.csv")
    return path


def _create_template_desk(catalogue_path, effort):
    directory = catalogue_path.parent / effort
    catalogue = read_labelled_files([catalogue_path], ReadOptions())
    create_desk(directory, catalogue, DeskSettings(effort=effort))
    accounts.set_password(desk := Desk(directory), "Ed", PASSWORD)
    return desk


@pytest.fixture(scope="session")
def fast_template(catalogue_path):
    return _create_template_desk(catalogue_path, "fast")


@pytest.fixture(scope="session")
def default_template(catalogue_path, english_encoder):
    return _create_template_desk(catalogue_path, "balanced")


@pytest.fixture
def desk(request, create_database, tmp_path):
    """A copy of the fast template, or of the template that an indirect parameter names."""
    template = request.getfixturevalue(f"{getattr(request, 'param', 'fast')}_template")
    copy_desk(template, tmp_path / "desk", create_database())
    return Desk(tmp_path / "desk")


@pytest.fixture
def update_settings(desk):
    """A function that changes fields of the desk's settings, and saves them."""

    def update_settings(**changes):
        desk.settings = replace(desk.settings, **changes)
        desk.settings.save(desk.directory)

    return update_settings
