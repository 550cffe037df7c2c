"""HTML reports, rendered in a real browser."""

import pytest
from support.samples import generate_noisy_topics, write_csv

import classmark

FAST_EFFORT = ("--effort", "fast")
SCRIPT = "<script>document.title='ran'</script>$x$"
QUALITY_HEADINGS = {
    "Sorting automatically",
    "Calibration",
    "ROC",
    "Precision and recall",
    "Confusion matrix",
    "Each class",
    "Worst mistakes",
}


@pytest.fixture
def open_report(browser, tmp_path):
    """A function that opens r.html, checks invariants, and returns the page and its headings."""

    def open_report():
        page, requests = browser.new_page(viewport={"width": 390, "height": 800}), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report_url := (tmp_path / "r.html").as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [report_url]
        assert page.locator("script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert all(chart.bounding_box()["height"] > 200 for chart in page.locator("svg").all())
        return page, set(page.locator("h2, h3").all_inner_texts())

    return open_report


@pytest.fixture
def csv_path(cli, tmp_path):
    texts, labels = generate_noisy_topics(300, classes=2, signal=0.5)
    rows = [
        (f"{text} &lt;script&gt;", [SCRIPT, "农业"][k])
        for text, k in zip(texts, labels, strict=True)
    ]
    return write_csv(tmp_path / "a.csv", [("text", "label"), *rows, rows[0]])


def test_training_and_evaluation_reports_show_quality_and_escape_labels(cli, csv_path, open_report):
    cli("train", csv_path, "-o", "m", "--family", "mlp", "--report", "r.html")
    page, headings = open_report()
    assert headings >= QUALITY_HEADINGS | {"Learning: mlp, loss"}
    assert "right label for" in page.locator(".verdict").inner_text()
    summary_headings = page.locator(".summary dt").all_inner_texts()
    assert summary_headings == ["Rows", "Classes", "Model", "Quality", "Trust"]
    row_summary = page.locator(".summary dd").first.inner_text()
    assert row_summary == "301 used, none skipped. 1 of those used repeat an earlier text."
    assert page.locator(".matrix tbody th").all_inner_texts() == [f"1. {SCRIPT}", "2. 农业"]
    assert page.locator("svg text", has_text="农业").count() == 2
    cli("evaluate", "m", csv_path, "--report", "r.html")
    page, headings = open_report()
    assert headings >= QUALITY_HEADINGS
    assert "Metrics may be too high" in page.locator(".warning").inner_text()


def test_comparison_report_shows_ranking_and_grid(cli, csv_path, open_report):
    arguments = "--family", "mlp", "--grid", "units=2,8", "--folds", 2, "--report", "r.html"
    cli("compare", csv_path, *FAST_EFFORT, *arguments)
    page, headings = open_report()
    assert headings >= QUALITY_HEADINGS | {"Grid: units", "Learning: mlp units=8, loss"}
    assert page.locator("table").first.locator("tbody tr").count() == 3


def test_audit_report_shows_findings_with_row_locations(cli, csv_path, open_report):
    cli("audit", csv_path, *FAST_EFFORT, "--report", "r.html")
    page, headings = open_report()
    assert headings >= {"Duplicate", "Likely wrong labels"}
    assert "a.csv row 302" in page.inner_text("main")


def test_report_with_150_classes_lists_confused_pairs(open_report, tmp_path):
    classmark.Classifier("fast").fit(
        *generate_noisy_topics(3000, 150, 0.3), report=tmp_path / "r.html"
    )
    page, headings = open_report()
    assert headings >= QUALITY_HEADINGS
    assert "taken for" in page.inner_text("main")
    assert (tmp_path / "r.html").stat().st_size < 1.5e6


def test_report_handles_multi_label_and_unmeasured_models(open_report, tmp_path):
    texts, labels = generate_noisy_topics(200, signal=0.6)
    classmark.Classifier("fast").fit(texts, [[k, 9] for k in labels], report=tmp_path / "r.html")
    assert open_report()[1] >= QUALITY_HEADINGS - {"Confusion matrix"}
    classmark.Classifier("fast").fit(texts[:6], labels[:6], report=tmp_path / "r.html")
    assert "too few suitable labels" in open_report()[0].locator(".verdict").inner_text()


def test_monitoring_report_displays_texts_and_class_names_as_text(cli, csv_path, open_report):
    cli("train", csv_path, "-o", "m.classmark", *FAST_EFFORT)
    texts = generate_noisy_topics(200, classes=2, signal=0.5, seed=1)[0]
    texts += [f"zyzzyx {'x' * index}yz &lt;b&gt;" for index in range(60)]
    rows = [(text, f"2024-0{1 + index // 100}-15") for index, text in enumerate(texts)]
    write_csv(csv_path, [("text", "sent"), *rows])
    cli("monitor", "m.classmark", csv_path, "--date", "sent", "--report", "r.html")
    page, headings = open_report()
    assert headings >= {"Month by month", "Each class", "New words", "New rows", "Each month"}
    assert "has drifted" in page.locator(".verdict").inner_text()
    assert all(text in page.locator("main").inner_text() for text in (SCRIPT, "农业", "yz <b>"))
