import json
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

import classmark
from classmark.models import manifest
from classmark.models.families.registry import FAMILIES
from classmark.workflows.estimator import wrap_model

FIXTURE_PATHS = sorted((Path(__file__).parents[1] / "saved_models").glob("*.classmark"))


@pytest.mark.parametrize("path", FIXTURE_PATHS, ids=lambda path: path.name)
def test_released_model_gives_its_recorded_predictions(path, tmp_path):
    expected = pl.DataFrame(json.loads(path.with_suffix(".json").read_text(encoding="utf-8")))
    model, inputs = classmark.load(path), expected.drop("predicted", "status")
    # Quantization to int8 rounds slightly differently between CPUs.
    tolerance = 0.002 if {"encoder", "bert"} & set(model.info()["families"]) else 1e-4
    probabilities = model.predict_proba(inputs)
    assert np.allclose(probabilities, expected["probabilities"].to_list(), atol=tolerance)
    results = model.classify(inputs)
    for name in {"predicted", "predicted_name", "predicted_path", "ok_path"} & {*expected.columns}:
        assert results[name].to_list() == expected[name].to_list()
    statuses = expected["status"]
    if path.name.startswith(("format-1", "format-2")):  # before the confidence floor of 0.9
        statuses = statuses.scatter(
            ((statuses == "ok") & (results["confidence"] < 0.9)).arg_true(), "unsure"
        )
    assert results["status"].to_list() == statuses.to_list()

    model.save(tmp_path / "resaved")
    assert np.array_equal(classmark.load(tmp_path / "resaved").predict_proba(inputs), probabilities)


def test_every_family_has_a_fixture_in_the_current_format():
    prefix = f"format-{manifest.FORMAT_VERSION}-"
    models = [classmark.load(path) for path in FIXTURE_PATHS if path.name.startswith(prefix)]
    assert {name for model in models for name in model.info()["families"]} == set(FAMILIES)


@given(
    st.lists(st.text(), min_size=2, max_size=30),
    st.lists(
        st.text(st.characters(codec="utf-8")) | st.integers(), min_size=2, max_size=2, unique=True
    ),
    st.booleans(),
)
def test_save_and_load_preserve_predictions(tmp_path_factory, texts, class_names, multi_label):
    labels = [class_names[index % 2] for index in range(len(texts))]
    texts = ["word " + text for text in texts]
    labels = [[label] for label in labels] if multi_label else labels
    model = classmark.Classifier("fast").fit(texts, labels)
    model.save(path := tmp_path_factory.mktemp("models") / "m")
    loaded = classmark.load(path)
    assert np.array_equal(loaded.predict_proba(texts), model.predict_proba(texts))
    assert loaded.predict(texts).tolist() == model.predict(texts).tolist()
    assert loaded.info() == model.info()


class TouchOnUnpickle:
    def __reduce__(self):
        return Path.touch, (Path("executed"),)


def test_load_rejects_pickle_without_executing_it(cli, tmp_path):
    (tmp_path / "m").write_bytes(pickle.dumps(TouchOnUnpickle()))
    assert "not a classmark model" in cli("predict", "m", "-s", "a", exit_code=1).stderr
    assert not (tmp_path / "executed").exists()


def test_load_rejects_safetensors_without_manifest(tmp_path):
    save_file({"a": np.zeros(1)}, tmp_path / "m")
    with pytest.raises(classmark.ModelFileError, match="not a classmark model"):
        classmark.load(tmp_path / "m")


def test_load_rejects_truncation_and_bit_flips(model_file):
    content = model_file.read_bytes()
    for offset in np.random.default_rng(0).integers(len(content), size=150):
        flipped = content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :]
        for damaged in (content[:offset], flipped):
            model_file.write_bytes(damaged)
            with pytest.raises(classmark.ModelFileError):
                classmark.load(model_file)


def test_load_rejects_newer_format(fast_model, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(manifest, "FORMAT_VERSION", manifest.FORMAT_VERSION + 1)
        fast_model.save(tmp_path / "m")
    with pytest.raises(classmark.ModelFileError, match="newer classmark"):
        classmark.load(tmp_path / "m")


def test_format_3_class_descriptions_restore_the_classes():
    classes = {"a": "First", "b": "Second"}
    model = classmark.Classifier("fast", classes=classes).fit(["one", "two"] * 2, ["a", "b"] * 2)
    stored, tensors = manifest.encode_model(model.model_)
    assert manifest.decode_model(stored, tensors).label_index == model.model_.label_index
    del stored["label_index"]
    descriptions = {"class_descriptions": [["", "First"], ["", "Second"]]}
    stored |= {"format": 3, "training": stored["training"] | descriptions}
    restored = wrap_model(manifest.decode_model(stored, tensors))
    assert restored.classes == model.model_.label_index
    assert "class_descriptions" not in restored.info()
