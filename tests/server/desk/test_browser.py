"""The author and editor workflows, end to end in a real browser."""

import pytest
from playwright.sync_api import expect
from support.desks import PASSWORD, PDF_PATH
from support.servers import wait_until

import classmark

UNSAFE_HTML = "<script>document.title='ran'</script>\"><img src=x>"


@pytest.mark.parametrize(
    ("create_database", "viewport_width"),
    [("sqlite", 390), ("sqlite", 1200), ("postgresql", 1200)],
    indirect=["create_database"],
)
def test_workflow_from_upload_to_rollback(desk, server, page, viewport_width, tmp_path):
    def click_button(name):
        with page.expect_navigation():
            page.get_by_role("button", name=name).first.click()
        assert page.evaluate("document.documentElement.scrollWidth") <= viewport_width
        assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)

    page.set_viewport_size({"width": viewport_width, "height": 800})
    page.goto(server.url)
    page.get_by_label("Manuscript").set_input_files(PDF_PATH)
    click_button("Upload")
    title = classmark.extract(PDF_PATH).title
    expect(page.get_by_label("Title")).to_have_value(title)
    expect(page.get_by_label("Topic")).to_have_value("Agriculture")
    page.get_by_label("Title").fill(f"{title} {UNSAFE_HTML}")
    page.get_by_label("e-mail").fill("author@example.org")
    click_button("Submit")
    expect(page.get_by_role("status")).to_contain_text("Thank you")

    page.goto(f"{server.url}/reviewers")
    page.get_by_label("Name").press_sequentially("ed")
    page.keyboard.press("Tab")
    page.keyboard.type(PASSWORD)
    click_button("Sign in")
    sheet_path = tmp_path / "r.csv"
    sheet_path.write_text(f"name,interests\nSoil Expert,cover crops\n{UNSAFE_HTML},physics\n")
    page.get_by_label("A sheet of reviewers").set_input_files(sheet_path)
    click_button("Import")
    for key in ("i", "n"):  # the inbox, then its first paper
        with page.expect_navigation():
            page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text(f"{title} {UNSAFE_HTML}")
    assert page.locator("mark").count() in (1, 2)
    with page.expect_navigation():
        page.keyboard.press("1")
    expect(page.get_by_role("status")).to_contain_text("The topic is Agriculture")
    page.keyboard.type(f"t{UNSAFE_HTML}")
    click_button("Set topic")
    expect(page.get_by_role("status")).to_contain_text(UNSAFE_HTML)
    page.get_by_role("button", name="Assign").first.click()
    expect(page.locator("#reviewers li").first).to_contain_text("Soil Expert Assigned, 1 in hand")
    paper_url = page.url.partition("#")[0]

    page.get_by_role("link", name="Model").click()
    click_button("Retrain now")
    wait_until(lambda: page.reload() and "Version 2 was accepted" in page.inner_text("main"))
    click_button("Roll back to 1")
    assert desk.get_active_model().version_id == 1

    page.goto(paper_url)
    click_button("Withdraw")
    page.get_by_text("Delete", exact=True).click()
    click_button("Delete the submission")
    assert not list(desk.files_directory.iterdir())
