"""The Advisor and Requests pages."""

import csv
import io
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from azure.data.tables import TableAnalyticsLogging
from playwright.sync_api import Page, expect
from support import HOSTILE, TOKEN, Site, button, dialog, downloaded, rows, send


def turn_logging_on(tab: Page) -> None:
    button(tab, "Turn logging on").click()
    expect(button(tab, "Turn logging on")).to_have_count(0)


def test_a_finding_has_its_evidence_and_its_fix(fresh: Site, tab: Page) -> None:
    fresh.open(tab, "advisor")
    expect(tab.get_by_text("No request to judge")).to_be_visible()
    turn_logging_on(tab)
    table = fresh.tables().create_table("Orders")
    for number in range(120):
        list(table.query_entities(f"Email eq '{number}'"))
    button(tab, "Look again").click()
    finding = tab.get_by_role("article", name="table-scan")
    expect(finding.get_by_label("Evidence")).to_have_text("120Email eq ?")
    expect(finding).to_contain_text("Add PartitionKey eq to the filter")


def test_advisor_with_read_logging_off_gives_no_all_clear(fresh: Site, tab: Page) -> None:
    fresh.tables().set_service_properties(analytics_logging=TableAnalyticsLogging(write=True, delete=True))
    table = fresh.tables().create_table("Orders")
    fresh.open(tab, "advisor")
    expect(tab.get_by_text("read logging is off for the Table service")).to_contain_text("table-scan")
    expect(tab.get_by_text("Nothing to fix")).to_have_count(0)

    turn_logging_on(tab)
    list(table.query_entities("Email eq 'a'"))
    button(tab, "Look again").click()
    expect(tab.get_by_text("Too rare for a finding: table-scan")).to_be_visible()


def test_the_log_follows_clients_and_exports_inert_csv(fresh: Site, tab: Page) -> None:
    fresh.open(tab, "requests")
    turn_logging_on(tab)
    container = fresh.blobs().create_container("box")
    expect(rows(tab).first).to_contain_text("CreateContainer")
    container.upload_blob(HOSTILE, b"", client_request_id="=1+1")
    assert not container.get_blob_client("missing").exists()
    expect(rows(tab).first).to_contain_text("GetBlobProperties404box/missing")
    tab.get_by_label("Service").select_option("blob")
    expect(rows(tab).nth(1)).to_contain_text(f"PutBlob201box/{HOSTILE}")
    tab.get_by_label("Failed only").check()
    rows(tab).click()
    expect(dialog(tab)).to_contain_text("azsdk-python-storage-blob")
    tab.keyboard.press("Escape")

    button(tab, "Export CSV").click()
    dialog(tab).get_by_label("Service").select_option("blob")
    export = downloaded(tab, button(dialog(tab), "Export")).decode()
    # By now the page has listed and read the logs several times.
    records = [row for row in csv.DictReader(io.StringIO(export)) if row["operation"] != "SetBlobServiceProperties"]
    assert [row["operation"] for row in records] == ["CreateContainer", "PutBlob", "GetBlobProperties"]
    assert records[1]["client_request_id"] == "'=1+1"


@pytest.mark.parametrize("route", ["findings", "log.csv"])
def test_many_readers_of_the_log_leave_the_server_threads_to_answer_them(fresh: Site, route: str) -> None:
    url = f"{fresh.server.console}/api/{route}?account={fresh.account}"
    # More than the server has threads.
    readers = 16 + 8 * len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(readers) as pool:
        statuses = set(pool.map(lambda _: send(url, authorization=f"Bearer {TOKEN}")[0], range(readers * 3)))
    assert statuses == {200}
