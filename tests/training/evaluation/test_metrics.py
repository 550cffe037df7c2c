import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from support.samples import generate_noisy_topics

from classmark import Classifier
from classmark.core.data.dataset import Dataset
from classmark.core.data.documents import Documents
from classmark.models.predictions import DecisionRule, Predictions
from classmark.training.evaluation.core_metrics import compute_calibration_error
from classmark.training.evaluation.evaluation import summarize_predictions
from classmark.training.evaluation.labelled_predictions import LabelledPredictions
from classmark.training.evaluation.significance import compute_wilson_interval


@pytest.mark.parametrize("classes", [2, 4])
def test_metrics_agree_with_scikit_learn(classes):
    texts, labels = generate_noisy_topics(900, classes)
    model = Classifier("fast").fit(texts[:500], labels[:500])
    texts, y_true = texts[500:], labels[500:]
    predicted, probabilities, matrix = (
        model.predict(texts),
        model.predict_proba(texts),
        np.eye(classes)[y_true],
    )
    expected = {
        "accuracy": metrics.accuracy_score(y_true, predicted),
        "auc": metrics.roc_auc_score(matrix, probabilities),
        "average_precision": metrics.average_precision_score(matrix, probabilities),
        "log_loss": metrics.log_loss(y_true, probabilities),
        "mcc": metrics.matthews_corrcoef(y_true, predicted),
        "mae": metrics.mean_absolute_error(matrix, probabilities),
        "mrr": metrics.label_ranking_average_precision_score(matrix, probabilities),
        "ndcg": metrics.ndcg_score(matrix, probabilities),
    }
    for average in ("macro", "micro"):
        scores = metrics.precision_recall_fscore_support(y_true, predicted, average=average)
        expected |= {
            f"{average}_{name}": scores[index]
            for index, name in enumerate(("precision", "recall", "f1"))
        }
    result = model.evaluate(texts, y_true)
    assert {name: result["metrics"][name] for name in expected} == pytest.approx(expected)
    assert result["confusion"] == metrics.confusion_matrix(y_true, predicted).tolist()


def test_auc_is_none_for_one_class(fast_model):
    assert fast_model.evaluate(["wheat yields"], ["Agriculture"])["metrics"]["auc"] is None


def test_calibration_error_is_the_weighted_bin_gap():
    assert compute_calibration_error(
        np.array([0.9, 0.9, 0.5, 0.5]), np.array([1, 0, 1, 0])
    ) == pytest.approx(0.2)


@pytest.mark.parametrize("successes", [0, 37, 50])
def test_wilson_interval_matches_scipy(successes):
    assert compute_wilson_interval(successes, 50) == pytest.approx(
        binomtest(successes, 50).proportion_ci(method="wilson")
    )


@pytest.mark.parametrize(
    ("matrix", "accuracy", "last_recall"),
    [  # Tables 3 and 4 of Dien, Thanh-Hai and Thai-Nghe (2020): their MLP, then their SVM
        ([[283, 0, 0, 1], [0, 626, 7, 2], [0, 8, 87, 3], [0, 4, 3, 762]], 1758 / 1786, 762 / 769),
        ([[281, 1, 0, 2], [0, 632, 3, 0], [0, 16, 78, 4], [0, 4, 1, 764]], 1755 / 1786, 764 / 769),
        ([[2064, 25], [13, 56]], 2120 / 2158, 56 / 69),
        ([[2088, 1], [26, 43]], 2131 / 2158, 43 / 69),
    ],
)
def test_metrics_match_published_confusion_matrices(matrix, accuracy, last_recall):
    size = len(matrix)
    y_true, y_pred = np.divmod(np.repeat(np.arange(size * size), np.ravel(matrix)), size)
    false_mask = np.zeros(len(y_true), bool)
    predictions = Predictions(
        np.arange(size), DecisionRule(False), np.eye(size)[y_pred], false_mask, false_mask
    )
    result = summarize_predictions(
        LabelledPredictions.align(
            Dataset.from_labelled_documents(Documents.from_texts(["text"] * len(y_true)), y_true),
            predictions,
        )
    )
    assert result["confusion"] == matrix
    assert result["metrics"]["accuracy"] == pytest.approx(accuracy)
    assert result["classes"][-1]["recall"] == pytest.approx(last_recall)
    if matrix[0][0] == 2088:  # its SVM's AUC in Table 2 is that of these hard labels
        assert round(result["metrics"]["auc"], 3) == 0.811


def test_evaluation_counts_training_overlap(fast_model, papers):
    result = fast_model.evaluate(papers[0][:20], papers[1][:20])
    assert result["rows_seen_in_training"] == 20
    assert result["metrics"]["training_accuracy"] == 1
