"""The page in Chromium, against a real server process."""

import time

import pytest
from playwright.sync_api import expect
from support.labelling import press_key, run_labelling_server, wait_for_card
from support.samples import write_csv

import classmark

expect.set_options(timeout=60_000)


def open_view(page, name):
    page.get_by_role("navigation").get_by_role("button", name=name).click()


def click_when_ready(scope, name):
    scope.locator("[data-ready]").get_by_role("button", name=name).first.click()


def test_keys_land_only_on_the_row_that_was_seen(offline_server, page):
    page.goto(offline_server.address)
    expect(page.locator("#failure")).to_contain_text("every label is saved")
    expected_labels = {wait_for_card(page): ["Agriculture"]}

    # Keys while the label is in flight, and one at the moment that the next row is rendered.
    routes = []
    page.route("**/v1/actions/**", lambda route: routes.append(route))
    for key in "123":
        page.keyboard.press(key)
    page.evaluate(
        """() => new MutationObserver((_, observer) => {
            observer.disconnect();
            document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "4", bubbles: true}));
        }).observe(document.getElementById("labeller"), {childList: true})"""
    )
    expect(page.locator("#toast")).to_contain_text("Ignored")
    assert len(routes) == 1
    assert page.locator("#row-text").get_attribute("data-row-key") in expected_labels
    page.unroute_all()

    held_key = wait_for_card(page)
    assert held_key not in expected_labels
    page.keyboard.down("2")
    page.wait_for_selector(f'[data-row-key="{held_key}"]', state="detached")
    typed_key = wait_for_card(page)
    page.keyboard.down("2")  # an auto-repeat
    page.keyboard.up("2")
    page.keyboard.type("Type 2 diabetes")
    assert press_key(page, "Shift+Enter") == typed_key
    expected_labels |= {held_key: ["Computer Science"], typed_key: ["Type 2 diabetes"]}

    skipped_key = press_key(page, "ArrowRight")
    press_key(page, "ArrowLeft")
    assert wait_for_card(page) == skipped_key
    page.reload()
    assert wait_for_card(page) == skipped_key
    page.keyboard.type("medi")
    expected_labels[press_key(page, "Enter")] = ["Medicine"]
    assert offline_server.get_labels() == expected_labels


def test_second_tab_and_lost_reply_change_no_label(offline_server, browser):
    with browser.new_context() as context:
        first, second = context.new_page(), context.new_page()
        for page in (first, second):
            page.goto(offline_server.address)
            wait_for_card(page)
        key = press_key(first, "1")
        assert press_key(second, "2") == key
        expect(second.locator("#toast")).to_contain_text("another tab changed this row")
        second.route("**/v1/actions/**", lambda route: route.fetch() and route.abort(), times=1)
        resent_key = press_key(second, "3")
        assert offline_server.get_labels() == {key: ["Agriculture"], resent_key: ["Economics"]}
        expect(first.locator("#progress .figure")).to_have_text("2")
        press_key(first, "ArrowLeft")  # it names the first tab's label, which is not the latest
        expect(first.locator("#toast")).to_contain_text("Not undone")
        assert offline_server.get_json("state")["revision"] == 2

        offline_server.kill_process_group()
        unsaved_key = wait_for_card(second)
        second.keyboard.press("1")
        expect(second.locator("#toast")).to_contain_text("is not running")
        assert wait_for_card(second) == unsaved_key


def test_markup_stays_text_and_everything_fits_a_phone(tmp_path, offline, page):
    markup, long_text = "<img src=x onerror=alert(1)><b>bold</b>", "x" * 30_000 + " the end"
    texts = [markup, "مرحبا بالعالم، هذا نص عربي", long_text]
    write_csv(path := tmp_path / "in.csv", [("text",), *((text,) for text in texts)])
    page.set_viewport_size({"width": 340, "height": 640})
    with run_labelling_server(path, "--multi-label", "|", environment=offline) as server:
        server.post_action("add_classes", classes=[[markup, markup], ["y" * 200, ""]])
        page.goto(server.address)
        seen_texts = []
        for _ in texts:
            wait_for_card(page)
            if (button := page.get_by_role("button", name="Show all")).count():
                button.click()
                expect(button).to_have_count(0)
            seen_texts.append(text := page.locator("#row-text").text_content())
            direction = page.evaluate(
                "getComputedStyle(document.getElementById('row-text')).direction"
            )
            assert direction == ("rtl" if text == texts[1] else "ltr")
            assert page.evaluate("document.documentElement.scrollWidth") <= 340
            for button in page.locator(".class-button").all():
                button.click()
                expect(button).to_have_attribute("aria-pressed", "true")
            press_key(page, "Enter")
        assert sorted(seen_texts) == sorted(texts)
        assert list(server.get_labels().values()) == [[markup, "y" * 200]] * 3
        expect(page.get_by_role("heading", name="No row is left")).to_be_visible()
        for name in ("Search", "Classes"):
            open_view(page, name)
            expect(page.locator(".list")).to_contain_text(markup)
            assert page.locator("main img, main b").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") <= 340
        page.goto("about:blank")


@pytest.mark.usefixtures("english_encoder")
def test_from_no_classes_to_the_sorted_file(input_path, papers, page):
    true_labels = dict(zip(*papers, strict=True))
    with run_labelling_server(input_path) as server:
        page.goto(server.address)
        page.get_by_role("button", name="Propose classes").click()
        expect(page.locator(".tile").nth(2)).to_be_visible()
        for checkbox in page.get_by_role("checkbox").all()[2:]:
            checkbox.uncheck()
        page.get_by_label("Name", exact=True).first.fill("First")
        page.get_by_label("Name", exact=True).nth(1).fill("Second")
        open_view(page, "Search")
        page.go_back()
        page.get_by_role("button", name="Use the selected classes").click()
        expect(page.locator(".class-button bdi")).to_have_text(["First", "Second"])

        open_view(page, "Classes")
        page.get_by_role("button", name="Edit First").click()
        page.get_by_label("Name", exact=True).last.fill("Physics")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Merge Second").click()
        page.keyboard.type("phy\n")
        expect(page.locator(".list strong")).to_have_text(["Physics"])
        page.get_by_role("button", name="Undo").click()
        page.get_by_role("button", name="Remove Second").click()
        expect(page.locator(".list strong")).to_have_text(["Physics"])
        classes = [[label, ""] for label in sorted(set(papers[1]) - {"Physics"})]
        server.post_action("add_classes", classes=classes).raise_for_status()

        for _ in range(40):
            server.label_card(true_labels.get)
        server.wait_for_state(lambda state: state["is_quality_current"])
        open_view(page, "Label")
        wait_for_card(page)
        choices = page.locator(".class-buttons").inner_text()
        expect(page.locator("#progress")).to_contain_text("likely")
        expect(page.locator("#progress")).to_contain_text("get the status ok")
        expect(page.get_by_role("img", name="Learning curve")).to_be_visible()
        assert "%" in choices
        assert page.locator(".class-buttons").inner_text() == choices

        page.keyboard.press("=")
        page.wait_for_selector("[data-ready] .tile")
        tile_texts = page.locator(".tile .row-text").all_text_contents()
        page.keyboard.type(f"2{true_labels[tile_texts[0]]}\n")
        page.keyboard.press("Enter")
        wait_for_card(page)
        assert server.get_json("state")["labelled_count"] == 40 + len(tile_texts) - 1
        assert server.get_json("rows", query=tile_texts[1][:60])["rows"][0]["labels"] is None
        press_key(page, "ArrowLeft")
        assert server.get_json("state")["labelled_count"] == 40

        text = server.get_json("rows", query="magnet", status="unlabelled")["rows"][0]["text"]
        assert true_labels[text] == "Physics"
        page.keyboard.press("/")
        page.keyboard.insert_text(text[:60])
        expect(page.locator(".list > li")).to_have_count(1)
        page.locator("[data-ready]").get_by_role("combobox").fill("educ")
        page.keyboard.press("Enter")
        expect(page.locator(".chip")).to_have_text("Education")
        server.wait_for_state(lambda state: state["is_quality_current"])
        open_view(page, "Review")
        click_when_ready(
            item := page.locator(".list > li", has_text=text[:20]), "Change to Physics"
        )
        expect(item.locator(".chip")).to_have_text("Physics")

        downloads = []
        page.on("download", lambda download: downloads.append(download))
        open_view(page, "Export")
        with page.expect_download(lambda x: x.suggested_filename.endswith("mark"), timeout=120_000):
            page.get_by_role("button", name="Export the sorted file").click()
        for download in downloads:
            download.save_as(input_path.with_name(download.suggested_filename))
        page.goto("about:blank")
    texts, labels = classmark.read(input_path.with_name("papers.sorted.csv"))
    labelled_rows = {
        text: label for text, label in zip(texts["text"], labels, strict=True) if label
    }
    assert len(labelled_rows) == 41
    assert labelled_rows.items() <= true_labels.items()
    model = classmark.load(input_path.with_name("papers.classmark"))
    assert model.score(papers[0][120:180], papers[1][120:180]) > 0.8


@pytest.mark.usefixtures("english_encoder")
def test_screening_finds_the_includes_early_and_stops(input_path, papers, page):
    includes = {x for x, y in zip(papers[0][:120], papers[1], strict=False) if y == "Physics"}
    with run_labelling_server(input_path, "--find", "Physics", "--recall", "0.7") as server:
        server.wait_for_state(lambda state: state["embedded_fraction"] == 1)
        page.goto(server.address)
        for _ in range(3):
            wait_for_card(page)
            is_include = page.locator("#row-text").text_content() in includes
            key = press_key(page, "i" if is_include else "e")
            assert server.get_labels()[key] == ["Physics" if is_include else "not Physics"]
        expect(page.locator("#progress")).to_contain_text("Keep going")
        while not (state := server.get_json("state"))["quality"]["screening"]["can_stop"]:
            server.label_card(lambda text: "Physics" if text in includes else "not Physics")
            time.sleep(0.03)
        assert state["quality"]["screening"]["found"] >= 0.7 * len(includes)
        assert state["labelled_count"] < 90
        expect(page.locator("#advice")).to_contain_text("You can stop")
        expect(page.locator("#progress")).to_contain_text("70% of the includes")
        expect(page.get_by_role("img", name="Found")).to_be_visible()
        page.goto("about:blank")


def test_typos_and_redo_change_no_class_and_back_stays_in_the_page(offline_server, page):
    page.goto(offline_server.address)
    wait_for_card(page)
    page.keyboard.type("Phsyics")
    expected_labels = {press_key(page, "Enter"): ["Physics"]}
    wait_for_card(page)
    page.keyboard.press("Control+Shift+z")
    page.keyboard.type("zzz\n")
    expect(page.locator("#toast")).to_contain_text("Shift+Enter")
    for _ in range(3):
        page.keyboard.press("Backspace")
    expected_labels[press_key(page, "2")] = ["Computer Science"]
    assert offline_server.get_labels() == expected_labels
    expect(page.locator("#progress")).to_contain_text("has not read enough texts")

    for name in ("Search", "Classes"):
        open_view(page, name)
    for navigate, name in [
        (page.go_back, "search"),
        (page.go_back, "label"),
        (page.go_forward, "search"),
    ]:
        navigate()
        expect(page.locator("main")).to_have_attribute("data-view", name)


def test_all_controls_fit_a_small_phone(input_path, offline, page):
    page.set_viewport_size({"width": 375, "height": 667})
    with run_labelling_server(input_path, "--multi-label", "|", environment=offline) as server:
        server.post_action("add_classes", classes=[[f"Class {x}", ""] for x in range(12)])
        page.route("**/v1/state", lambda route: None)
        page.goto(server.address)
        expect(page.get_by_text("Loading")).to_be_visible()
        page.unroute_all()
        page.reload()
        wait_for_card(page)
        for name in ("Save", "Undo", "Skip"):
            expect(page.get_by_role("button", name=name)).to_be_in_viewport(ratio=1, timeout=5000)
        page.goto("about:blank")
