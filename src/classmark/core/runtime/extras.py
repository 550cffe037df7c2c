"""Check that an optional dependency group is installed."""

from importlib.util import find_spec

from classmark.core.errors import UsageError

_EXTRA_MODULES = {
    "cluster": ("distributed",),
    "neural": ("torch", "transformers", "gensim", "nltk"),
    "ocr": ("rapidocr",),
    "postgres": ("psycopg",),
    "serve": ("alembic", "fastapi", "prometheus_client", "pwdlib", "sqlalchemy", "uvicorn"),
    "xgboost": ("xgboost",),
}


def has_extra(extra: str) -> bool:
    """Return whether every module of `extra` is installed, without importing any."""
    return all(map(find_spec, _EXTRA_MODULES[extra]))


def require_extra(extra: str, feature: str) -> None:
    """Raise `UsageError`, starting with `feature`, unless `extra` is installed."""
    if not has_extra(extra):
        raise UsageError(f"{feature} requires the {extra} extra. {format_install_hint(extra)}")


def format_install_hint(extra: str) -> str:
    """Return the instruction that installs `extra`."""
    return f'In classmark\'s directory, run: pip install ".[{extra}]" (or a wheel in place of ".")'
