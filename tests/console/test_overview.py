"""The overview, and the frame around every page."""

import re

from azure.storage.queue import Metrics, QueueAnalyticsLogging, RetentionPolicy
from playwright.sync_api import Page, expect
from support import Site, button, copied, dialog, rows

PAGES = ["Overview", "Blobs", "Queues", "Tables", "Charts", "Advisor", "Requests"]


def test_plots_show_the_traffic_of_clients_and_not_of_the_console(fresh: Site, tab: Page) -> None:
    fresh.open(tab, "overview")
    depth, totals = tab.get_by_role("region", name="Queue depth"), tab.get_by_label("Since the server started")
    expect(depth.locator("strong")).to_have_text("0")
    expect(totals).to_contain_text("No request yet")
    queue = fresh.queues().create_queue("orders")
    for _ in range(7):
        queue.send_message("tea")
    expect(depth.get_by_role("listitem")).to_have_text(["orders7"])
    expect(rows(totals)).to_have_text([re.compile("^PutMessage70"), re.compile("^CreateQueue10")])
    for title in ("Requests", "Latency", "Ingress", "Egress"):
        # The scale is named once some value is above zero.
        expect(tab.get_by_role("region", name=title).locator(".top")).not_to_be_empty()
    expect(tab.get_by_role("region", name="Errors").locator(".top")).to_be_empty()

    fresh.server.process.kill()
    expect(tab.get_by_text("No connection")).to_be_visible()
    tab.get_by_role("link", name="Blobs").click()
    expect(tab.get_by_role("alert")).to_contain_text("The server does not answer")


def test_the_connection_string_is_copied_whole_and_shown_without_its_key(site: Site, tab: Page) -> None:
    site.open(tab, "overview")
    tab.get_by_label("Account", exact=True).select_option("second")
    expect(tab.get_by_role("heading", name="Connect to second")).to_be_visible()
    assert copied(tab, button(tab, "Copy: Connection string")) == Site(site.server, "second").connection_string
    expect(tab.get_by_role("main")).not_to_contain_text(site.key)
    tab.get_by_label("Show the key").check()
    expect(tab.get_by_role("main")).to_contain_text(site.key)


def test_switches_change_one_service_and_keep_its_retention(fresh: Site, tab: Page) -> None:
    kept = QueueAnalyticsLogging(read=True, retention_policy=RetentionPolicy(enabled=True, days=90))
    fresh.queues().set_service_properties(analytics_logging=kept)
    fresh.open(tab, "overview")
    for name in ("Logging for queue", "Metrics for blob"):
        with tab.expect_response(lambda response: response.request.method == "PUT"):
            tab.get_by_role("switch", name=name).click()
    queue, blob = fresh.queues().get_service_properties(), fresh.blobs().get_service_properties()
    assert (queue["analytics_logging"].read, queue["analytics_logging"].retention_policy.days) == (False, 90)
    assert [blob["hour_metrics"].enabled, blob["minute_metrics"].enabled] == [True, True]
    assert [queue["hour_metrics"].enabled, blob["analytics_logging"].read] == [False, False]


def test_switches_with_existing_logs_set_no_retention(fresh: Site, tab: Page) -> None:
    queues = fresh.queues()
    queues.set_service_properties(
        QueueAnalyticsLogging(write=True), hour_metrics=Metrics(enabled=True, include_apis=True)
    )
    queues.create_queue("orders")
    # Listing the logs flushes them, and the metrics.
    assert list(fresh.blobs().get_container_client("$logs").list_blobs())
    queues.set_service_properties(QueueAnalyticsLogging(), hour_metrics=Metrics(enabled=False))
    fresh.open(tab, "overview")
    for name in ("Logging for queue", "Metrics for queue"):
        with tab.expect_response(lambda response: response.request.method == "PUT"):
            tab.get_by_role("switch", name=name).click()
    properties = queues.get_service_properties()
    sections = ("analytics_logging", "hour_metrics", "minute_metrics")
    assert [properties[section].retention_policy.days for section in sections] == [None, None, 7]


def test_keys_reach_every_page_and_none_overflows_a_narrow_window(site: Site, tab: Page) -> None:
    tab.set_viewport_size({"width": 360, "height": 700})
    site.open(tab, "requests")
    expect(tab.get_by_role("main")).to_be_visible()
    for number, title in enumerate(PAGES, 1):
        tab.keyboard.press(str(number))
        expect(tab).to_have_title(f"{title} · Lazulite")
        expect(tab.locator("div[aria-busy]")).to_have_count(0)
        assert tab.locator("html, main").evaluate_all("all => all.map(e => e.scrollWidth)") == [360, 360], title
    tab.keyboard.press("?")
    expect(dialog(tab)).to_contain_text("Keyboard shortcuts")


def test_the_theme_follows_the_system_until_it_is_chosen(site: Site, tab: Page) -> None:
    light, dark = "rgb(246, 247, 251)", "rgb(12, 15, 24)"
    tab.emulate_media(color_scheme="dark")
    site.open(tab, "overview")
    expect(tab.locator("body")).to_have_css("background-color", dark)
    button(tab, "Switch between light and dark").click()
    tab.reload()
    expect(tab.locator("body")).to_have_css("background-color", light)
