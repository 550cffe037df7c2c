"""The baseline server: a minimal FastAPI application around the scikit-learn pipeline."""

import os
import pickle
from pathlib import Path

from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()
pipeline = pickle.loads(Path(os.environ["PIPELINE"]).read_bytes())


class PredictRequest(BaseModel):
    """The body of `/v1/predict`."""

    texts: list[str]


@app.get("/healthz")
def get_health() -> dict:
    """Return an empty object once the pipeline is loaded."""
    return {}


@app.post("/v1/predict")
async def predict_texts(body: PredictRequest) -> dict:  # slower without `async`
    """Return a label for each text in `body`."""
    labels = pipeline.predict(body.texts).tolist()
    return {"predictions": [{"predicted": label} for label in labels]}
