"""Imports, compilation and side effects of a new process."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from support.samples import run_python

from classmark.core.runtime.cache import get_cache_directory

ROOT = Path(__file__).parents[2]
ENCODER_MODEL = ROOT / "tests/saved_models/format-1-encoder.classmark"
HEAVY_MODULES = {"sklearn", "torch", "pandas", "onnxruntime", "xlsxwriter"}


def list_imported_modules(*arguments):
    lines = run_python("-X", "importtime", *arguments).stderr.splitlines()
    return {line.split("|")[-1].strip() for line in lines}


def test_help_imports_no_heavy_module():
    modules = list_imported_modules("-m", "classmark", "--help")
    assert "typer" in modules
    assert not modules & (HEAVY_MODULES | {"numpy", "numba", "polars"})


def test_ngram_prediction_imports_no_heavy_module(model_file):
    assert not HEAVY_MODULES & list_imported_modules(
        "-m", "classmark", "predict", model_file, "-s", "soup"
    )
    assert not HEAVY_MODULES & list_imported_modules(
        "-c", f"import classmark as c; c.load('{model_file}').predict(['a'])"
    )


def test_fit_without_report_imports_no_checks_or_report_libraries():
    script = "import classmark; classmark.Classifier('fast').fit(['a b', 'c d'], [0, 1])"
    modules = list_imported_modules("-c", script)
    assert "classmark.workflows.train" in modules
    assert not modules & (
        HEAVY_MODULES | {"polars", "jinja2", "classmark.workflows.auditing.checks"}
    )


def test_built_wheel_compiles_once_and_does_not_modify_site_packages(tmp_path, model_file):
    run_python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), site := tmp_path / "site", "zip")
    installed_files = set(site.rglob("*"))
    assert site / "classmark/demo/papers.csv" in installed_files
    environment = {"PYTHONPATH": str(site), "CLASSMARK_CACHE": str(tmp_path / "cache")}
    arguments = "-B", "-m", "classmark", "predict", model_file, "-s", "soup"
    first_run, second_run = (run_python(*arguments, env=os.environ | environment) for _ in range(2))
    assert "Compiling" in first_run.stderr
    assert second_run.stderr == ""
    assert first_run.stdout == second_run.stdout
    assert set(site.rglob("*")) == installed_files


@pytest.mark.parametrize(
    "script",
    [
        f"import classmark; classmark.load({str(ENCODER_MODEL)!r}).predict(['soil'])",
        "import classmark.io.manuscripts.worker_process, onnxruntime",  # the process that runs OCR
    ],
    ids=["predict", "ocr"],
)
def test_onnx_runtime_stores_no_device_id(script, tmp_path):
    # ONNX Runtime also disables telemetry if it sees a CI variable, so inherit no variables.
    environment = {"HOME": str(tmp_path), "CLASSMARK_CACHE": str(get_cache_directory())}
    run_python("-c", script, env=environment | {"PYTHONPATH": os.pathsep.join(sys.path)})
    assert list(tmp_path.rglob("*")) == []
