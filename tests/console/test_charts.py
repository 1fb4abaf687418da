"""The Charts page."""

import csv
import io
import subprocess
from pathlib import Path

from playwright.sync_api import Page, expect
from support import HOSTILE, Site, button, copied, dialog, downloaded, drop_file, give_files, rows

from harness import lazulite


def test_a_dropped_file_becomes_the_chart_that_the_command_draws(site: Site, tab: Page, tmp_path: Path) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([["city", "rain", HOSTILE], ["Oslo", 3, 10], [HOSTILE, 5, 20]])
    site.open(tab, "charts")
    drop_file(tab.get_by_text("Drop a data file here"), "rain.csv", text.getvalue())
    expect(rows(tab).last.locator("td")).to_have_text([HOSTILE, "5", "20"])
    tab.get_by_role("radio", name="pie").check()
    tab.get_by_label("X axis").select_option("city")
    tab.get_by_role("checkbox", name=HOSTILE).check()
    tab.get_by_label("Title").fill("--spec=x")
    button(tab, "Draw the chart").click()
    job = tab.get_by_label("This job")
    expect(job.locator(".passed")).to_have_count(4)
    expect(job.locator("img")).to_have_js_property("naturalWidth", 1920)

    (tmp_path / "rain.csv").write_text(text.getvalue())
    flags = ["--mark=pie", "--x=city", f"--y={HOSTILE}", "--title=--spec=x", "--width=960", "--height=504", "--scale=2"]
    subprocess.run([lazulite(), "chart", "rain.csv", "-o", "rain.png", *flags], cwd=tmp_path, check=True)
    assert downloaded(tab, button(job, "Download")) == (tmp_path / "rain.png").read_bytes()
    tab.locator(".tile").filter(has_text="rain").filter(has_text="done").click()
    expect(dialog(tab).locator("img")).to_be_visible()


def test_a_file_that_cannot_be_read_says_why_and_takes_an_option(site: Site, tab: Page, tmp_path: Path) -> None:
    site.open(tab, "charts")
    give_files(tab, button(tab, "Choose a file"), tmp_path, {"old.csv": b"day,rain\n01/02/2024,3\n"})
    expect(tab.get_by_role("alert")).to_contain_text("ambiguous")
    tab.get_by_label("Date order").select_option("dmy")
    expect(rows(tab)).to_contain_text("2024-02-01")


def test_a_server_with_no_worker_offers_one_and_its_command(fresh: Site, tab: Page) -> None:
    fresh.open(tab, "charts")
    button(tab, "Use sample data").click()
    button(tab, "Draw the chart").click()
    job = tab.get_by_label("This job")
    command = copied(tab, button(job, "Copy the command"))
    assert command == f'lazulite work --connection-string "{fresh.connection_string}"'
    assert len(fresh.queues().get_queue_client("chart-jobs").peek_messages()) == 1
    button(job, "Draw the waiting jobs here").click()
    expect(job.locator("img")).to_be_visible()

    tab.get_by_role("radio", name="histogram").check()
    button(tab, "Draw the chart").click()
    expect(tab.locator(".tile img")).to_have_count(2)
