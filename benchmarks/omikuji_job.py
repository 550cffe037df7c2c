"""Train and run Omikuji Bonsai over TF-IDF, as Annif configures it. Arguments: DIRECTORY OUTPUT.

DIRECTORY has `train.parquet` and `test.parquet`. OUTPUT receives JSON: the CPU seconds, the model
size and the 5 best labels of each test row.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import omikuji
import polars as pl
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import MultiLabelBinarizer

data_directory, output_path = map(Path, sys.argv[1:])
train, test = (pl.read_parquet(data_directory / f"{split}.parquet") for split in ("train", "test"))
with tempfile.TemporaryDirectory() as directory:
    start_time = time.process_time()
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    binarizer = MultiLabelBinarizer(sparse_output=True)
    features = vectorizer.fit_transform(train["text"]).sorted_indices()
    indicators = binarizer.fit_transform(train["labels"].to_list())
    with (training_path := Path(directory, "train.txt")).open("wb") as file:
        file.write("{} {} {}\n".format(*features.shape, indicators.shape[1]).encode())
        dump_svmlight_file(features, indicators, file, multilabel=True)
    settings = omikuji.Model.default_hyper_param()
    settings.cluster_balanced, settings.cluster_k, settings.max_depth = False, 100, 3
    model = omikuji.Model.train_on_data(str(training_path), settings, n_threads=1)
    train_seconds = time.process_time() - start_time
    model.save(str(model_directory := Path(directory, "model")))
    megabytes = sum(path.stat().st_size for path in model_directory.iterdir()) / 1e6

model.init_prediction_thread_pool(1)
start_time = time.process_time()
rankings = [
    model.predict(zip(row.indices.tolist(), row.data.tolist(), strict=True), top_k=5)
    for row in vectorizer.transform(test["text"])
]
result = {
    "train_seconds": train_seconds,
    "predict_seconds": time.process_time() - start_time,
    "megabytes": megabytes,
    "rankings": [[binarizer.classes_[index] for index, _ in ranking] for ranking in rankings],
}
output_path.write_text(json.dumps(result))
