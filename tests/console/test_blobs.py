"""The Blobs page."""

import gzip
import random
from pathlib import Path

import pytest
from azure.storage.blob import ContainerClient, ContentSettings, RetentionPolicy
from playwright.sync_api import Page, expect
from support import (
    HOSTILE,
    Site,
    button,
    confirm,
    copied,
    dialog,
    downloaded,
    drop_file,
    give_files,
    rows,
    send,
    unique_name,
)

SCRIPT = "<script>alert(localStorage['lazulite-token'])</script>"
SVG = f'<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40" onload="alert(1)">{SCRIPT}</svg>'


def names(container: ContainerClient) -> list[str]:
    return list(container.list_blob_names())


def test_a_container_is_created_filled_read_and_deleted(site: Site, tab: Page, tmp_path: Path) -> None:
    container = site.blobs().get_container_client(unique_name())
    site.open(tab, "blobs")
    button(tab, "New container").click()
    dialog(tab).get_by_label("Name").fill("Not valid")
    button(dialog(tab), "Create").click()
    expect(dialog(tab).get_by_role("alert")).to_contain_text("invalid characters")
    dialog(tab).get_by_label("Name").fill(container.container_name)
    confirm(tab, "Create")
    expect(tab.get_by_text("Nothing here yet")).to_be_visible()

    # More than one block.
    large = random.Random(1).randbytes((8 << 20) + 1000)
    give_files(tab, button(tab, "Upload"), tmp_path, {"large.bin": large, "note.txt": b"first", "void": b""})
    expect(rows(tab)).to_have_count(3)
    assert container.download_blob("large.bin").readall() == large
    assert downloaded(tab, button(rows(tab).first, "Download")) == large

    drop_file(rows(tab).first, "note.txt", "second")
    expect(dialog(tab)).to_contain_text("Replace 1 blob?")
    assert container.download_blob("note.txt").readall() == b"first"
    confirm(tab, "Replace")
    expect(rows(tab).nth(1)).to_contain_text("6 B")
    rows(tab).nth(1).click()
    expect(dialog(tab).locator("pre")).to_have_text("second")
    tab.keyboard.press("Escape")

    button(tab, "Delete the container").click()
    expect(button(dialog(tab), "Cancel")).to_be_focused()
    tab.keyboard.press("Enter")
    assert container.exists()
    button(tab, "Delete the container").click()
    confirm(tab, "Delete")
    assert not container.exists()


def test_a_long_list_is_paged_searched_and_deleted_by_keyboard(
    site: Site, tab: Page, container: ContainerClient
) -> None:
    for number in range(205):
        container.upload_blob(f"many/{number:03}", b"")
    container.upload_blob("many-more", b"")
    site.open(tab, "blobs", container=container.container_name)
    rows(tab).first.press("Enter")
    expect(tab.get_by_text("1 to 100")).to_be_visible()
    expect(rows(tab).first).to_be_focused()
    expect(button(tab, "Delete the container")).to_have_count(0)
    for key, shown in [("]", "101 to 200"), ("]", "201 to 205 of 205"), ("[", "101 to 200")]:
        tab.keyboard.press(key)
        expect(tab.get_by_text(shown)).to_be_visible()
    expect(rows(tab).first).to_contain_text("100")

    tab.keyboard.press("/")
    tab.keyboard.insert_text("20")
    expect(rows(tab)).to_have_count(5)
    for key in ("ArrowDown", "ArrowDown", "Space", "End", "Space"):
        tab.keyboard.press(key)
    button(tab, "Delete 2 selected").press("Enter")
    confirm(tab, "Cancel")
    button(tab, "Delete 2 selected").press("Enter")
    confirm(tab, "Delete")
    expect(rows(tab)).to_have_count(3)
    assert names(container)[-3:] == ["many/200", "many/202", "many/203"]

    tab.go_back()
    button(rows(tab).filter(has_text="many/"), "Delete").press("Enter")
    confirm(tab, "Delete")
    expect(rows(tab)).to_have_count(1)
    expect(rows(tab)).to_be_focused()
    assert names(container) == ["many-more"]


def test_a_button_works_again_as_soon_as_its_dialog_has_gone(site: Site, tab: Page) -> None:
    site.open(tab, "blobs")
    script = """async (opener) => {
        for (let opened = 0; opened < 20; opened++) {
            opener.click();
            const dialog = document.querySelector("dialog[open]");
            if (!dialog) return opened;
            dialog.close();
            await scheduler.yield();
        }
        return "always";
    }"""
    assert button(tab, "New container").evaluate(script) == "always"


def test_hostile_names_are_text_and_name_their_own_blob(site: Site, tab: Page, container: ContainerClient) -> None:
    shown = {HOSTILE + "?#": HOSTILE + "?#", "a\u202egnp.exe": "a\\u202egnp.exe", "b%2E": "b%2E"}
    for name in shown:
        container.upload_blob(f"{HOSTILE}/{name}", name.encode(), metadata={"Note": "<b>bold</b>"})
    site.open(tab, "blobs", container=container.container_name)
    rows(tab).click()
    expect(rows(tab).locator(".named")).to_have_text(list(shown.values()))
    expect(tab.get_by_role("heading", level=1)).to_contain_text(HOSTILE)
    for index, name in enumerate(shown):
        assert downloaded(tab, button(rows(tab).nth(index), "Download")) == name.encode()
    rows(tab).first.click()
    expect(dialog(tab)).to_contain_text("Note<b>bold</b>")
    container.set_container_access_policy({}, public_access="blob")
    assert send(copied(tab, button(dialog(tab), "Copy the URL")))[2] == f"{HOSTILE}?#".encode()


@pytest.mark.parametrize("odd", ["\u2028", "\uffff", " "], ids=ascii)
def test_a_character_that_xml_would_change_stays_in_a_name(
    site: Site, tab: Page, container: ContainerClient, odd: str
) -> None:
    for name in (f"{odd}a{odd}/{odd}", "a/b"):
        container.upload_blob(name, b"")
    site.open(tab, "blobs", container=container.container_name, prefix=f"{odd}a{odd}/")
    button(rows(tab), "Delete").press("Enter")
    confirm(tab, "Delete")
    expect(tab.get_by_text("Deleted 1 blob")).to_be_visible()
    assert names(container) == ["a/b"]


def test_dots_in_a_name_do_not_lead_to_another_blob(site: Site, tab: Page, container: ContainerClient) -> None:
    container.upload_blob("victim", b"kept")
    site.open(tab, "blobs", container=container.container_name)
    button(tab, "New folder").click()
    dialog(tab).get_by_label("Name").fill("a/..")
    button(dialog(tab), "Open").click()
    expect(dialog(tab).get_by_role("alert")).to_contain_text("cannot end with a dot")
    confirm(tab, "Cancel")

    drop_file(rows(tab).first, "victim.", "other")
    expect(dialog(tab)).to_contain_text("Replace 1 blob?")
    confirm(tab, "Cancel")
    assert names(container) == ["victim"]
    assert container.download_blob("victim").readall() == b"kept"


@pytest.mark.parametrize(("kind", "content"), [("text/html", SCRIPT), ("image/svg+xml", SVG)], ids=["html", "svg"])
def test_stored_markup_never_runs(site: Site, tab: Page, container: ContainerClient, kind: str, content: str) -> None:
    container.upload_blob("page", content, content_settings=ContentSettings(kind, content_disposition="inline"))
    site.open(tab, "blobs", container=container.container_name)
    rows(tab).click()
    if kind == "text/html":
        expect(dialog(tab).locator("pre")).to_have_text(content)
    else:
        expect(dialog(tab).locator("img")).to_have_js_property("naturalWidth", 40)
    with tab.expect_download() as download:
        button(dialog(tab), "Download").click()
    _, headers, _ = send(download.value.url)
    assert headers["content-security-policy"].startswith("sandbox;")
    assert (headers["content-disposition"], headers["x-content-type-options"]) == ("attachment", "nosniff")


def test_a_compressed_blob_is_saved_as_it_is_stored(site: Site, tab: Page, container: ContainerClient) -> None:
    packed = gzip.compress(b"text")
    container.upload_blob("a.txt", packed, content_settings=ContentSettings("text/plain", content_encoding="gzip"))
    site.open(tab, "blobs", container=container.container_name)
    rows(tab).click()
    expect(dialog(tab).locator("pre")).to_contain_text("0000  1f 8b")
    assert downloaded(tab, button(dialog(tab), "Download")) == packed


def test_a_sas_link_allows_what_was_chosen(site: Site, tab: Page, container: ContainerClient) -> None:
    container.upload_blob(HOSTILE, b"shared")
    site.open(tab, "blobs", container=container.container_name)
    button(rows(tab), "SAS link").click()
    link = dialog(tab).locator("code").inner_text()
    assert (send(link)[2], send(link, "DELETE")[0]) == (b"shared", 403)
    tab.keyboard.press("Escape")
    button(tab, "SAS link to the container").click()
    dialog(tab).get_by_label("Delete").check()
    expect(dialog(tab).locator("code")).to_contain_text("sp=rdl")
    holder = ContainerClient.from_container_url(dialog(tab).locator("code").inner_text())
    holder.delete_blob(HOSTILE)
    assert names(holder) == []


def test_a_version_is_restored_also_after_a_delete(site: Site, tab: Page) -> None:
    versioned = Site(site.server, "second")
    container = versioned.blobs().create_container(unique_name())
    for name, text in [("a", "one"), ("a", "three"), ("ab", "another")]:
        blob = container.upload_blob(name, text, overwrite=True)
    blob.delete_blob()
    versioned.open(tab, "blobs", container=container.container_name)
    rows(tab).click()
    expect(rows(dialog(tab))).to_have_count(2)
    button(dialog(tab), "Restore").click()
    confirm(tab, "Restore")
    expect(rows(tab.get_by_role("main"))).to_contain_text("3 B")
    assert container.download_blob("a").readall() == b"one"

    tab.get_by_label("Show deleted").check()
    rows(tab).filter(has_text="deleted").click()
    button(dialog(tab), "Restore").click()
    expect(tab.get_by_role("dialog")).to_have_count(0)
    assert container.download_blob("ab").readall() == b"another"


def test_a_soft_deleted_blob_is_restored(fresh: Site, tab: Page) -> None:
    fresh.blobs().set_service_properties(delete_retention_policy=RetentionPolicy(enabled=True, days=1))
    container = fresh.blobs().create_container("box")
    container.upload_blob("lost", b"found").delete_blob()
    fresh.open(tab, "blobs", container="box")
    tab.get_by_label("Show deleted").check()
    rows(tab).click()
    button(dialog(tab), "Restore").click()
    expect(tab.get_by_role("dialog")).to_have_count(0)
    assert container.download_blob("lost").readall() == b"found"


def test_logs_can_be_browsed_and_a_missing_container_is_named(
    site: Site, tab: Page, container: ContainerClient
) -> None:
    site.open(tab, "blobs", container="missing")
    expect(tab.get_by_role("alert")).to_contain_text("Container not found")
    tab.get_by_role("link", name="$logs").click()
    for depth in range(2, 7):
        rows(tab).first.click()
        expect(tab.locator(".crumbs a")).to_have_count(depth)
    rows(tab).first.click()
    expect(dialog(tab).locator("pre")).to_contain_text(";first;blob;")
