import json

import pytest

from classmark import DataError
from classmark.desk.settings import DeskSettings

STORED_SETTINGS = {
    "name": "Journal",
    "database": "postgresql:///desk",
    "effort": "fast",
    "max_error": 0.1,
    "retrain_every": "2h",
    "keep_versions": 3,
    "uploads_an_hour": 7,
    "whole_documents": True,
}


def test_settings_round_trip_with_the_documented_keys(tmp_path):
    (path := tmp_path / "desk.json").write_text(json.dumps(STORED_SETTINGS))
    settings = DeskSettings.load(tmp_path)
    assert (settings.max_versions, settings.max_uploads_per_hour) == (3, 7)
    path.unlink()
    settings.save(tmp_path)
    assert json.loads(path.read_text()) == STORED_SETTINGS


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"max_versions": 3}, "unknown keys 'max_versions'"),
        ({"keep_versions": 0}, "keep_versions must be an integer"),
        ([], "cannot be used"),
    ],
)
def test_load_rejects_invalid_settings(values, message, tmp_path):
    (tmp_path / "desk.json").write_text(json.dumps(values))
    with pytest.raises(DataError, match=message):
        DeskSettings.load(tmp_path)
