// The blobs and folders under one prefix.

import { LOGS } from "../../api/blobs.js";
import { unlessMissing } from "../../api/storage.js";
import { go, href } from "../../router.js";
import { badge, button, checkbox, field, iconButton, pageHeader, searchBox } from "../../ui/controls.js";
import { ask } from "../../ui/dialog.js";
import { h, userText } from "../../ui/dom.js";
import { acceptDrops, chooseFiles } from "../../ui/files.js";
import { bytes, time } from "../../ui/format.js";
import { grid } from "../../ui/grid.js";
import { icon } from "../../ui/icons.js";
import { pager } from "../../ui/pager.js";
import { empty } from "../../ui/states.js";
import { showBlob } from "./details.js";
import { showLink } from "./link.js";
import { selection } from "./selection.js";
import { deleteItems, save, upload } from "./transfer.js";

/** @import { Container, Item } from "../../api/blobs.js" */
/** @import { Given } from "../../ui/files.js" */

/**
 * @param {object} place
 * @param {Container} place.container
 * @param {string} place.prefix
 * @param {{ showsDeleted: boolean }} place.view What carries over from folder to folder.
 * @param {HTMLElement} place.deleteButton
 * @param {boolean} place.takesFocus
 * @param {AbortSignal} signal
 */
export function folder({ container, prefix, view, deleteButton, takesFocus }, signal) {
  const isLogs = container.name === LOGS;
  let filter = "";

  /** @type {(marker: string, signal: AbortSignal) => ReturnType<Container["list"]>} */
  async function fetchPage(marker, signal) {
    chosen.clear();
    const include = `metadata,tags${view.showsDeleted ? ",deleted,deletedwithversions" : ""}`;
    const page = container.list({ prefix: prefix + filter, delimiter: "/", marker, include }, signal);
    return isLogs ? ((await unlessMissing(page)) ?? { items: [], next: "" }) : page;
  }

  /** @param {Item[]} items */
  const remove = (items) => deleteItems(container, items, listing.reload);
  const chosen = selection(remove);
  /** @type {import("../../ui/pager.js").Pager} */
  const listing = pager(signal, fetchPage, ({ items }) => {
    items.sort((a, b) => Number(b.isFolder) - Number(a.isFolder));
    const ticks = chosen.column(items.filter(isLive));
    return [
      items.length
        ? grid([ticks, ...columns(container, prefix, remove)], items, { key: ({ name }) => name, open })
        : nothing(),
    ];
  });

  /** @param {Item} item */
  const open = (item) =>
    item.isFolder
      ? go("blobs", { container: container.name, prefix: item.name })
      : showBlob(container, item, listing.reload);
  /** @param {Given[]} files */
  const add = (files) => upload(container, prefix, files).finally(listing.reload);

  function nothing() {
    if (filter)
      return empty(
        "search",
        "No name has this prefix",
        "Blobs are found by the start of their names, in the same letter case.",
      );
    if (!isLogs) return empty("upload", "Nothing here yet", "Drop files or folders here, or choose Upload.");
    return empty(
      "requests",
      "No logs here",
      "Logs appear once logging is on.",
      h("a", { href: href("overview") }, "Turn it on in Overview"),
    );
  }

  const search = searchBox("Find blobs by prefix", (text) => {
    filter = text;
    listing.restart();
  });
  const deleted = checkbox("Show deleted", { checked: view.showsDeleted, role: "switch" });
  deleted.input.onchange = () => {
    view.showsDeleted = deleted.input.checked;
    listing.restart();
  };
  const actions = [
    button("Upload", () => chooseFiles(true, add), { icon: "upload", kind: "primary", key: "n" }),
    iconButton("newFolder", "New folder", () => newFolder(container, prefix)),
    // Beside a folder's name, these would seem to be the folder's.
    ...(prefix ? [] : [iconButton("link", "SAS link to the container", () => showLink(container)), deleteButton]),
  ];
  const element = h(
    "div",
    "pane padded",
    pageHeader(crumbs(container, prefix), ...(isLogs ? [] : actions)),
    h("div", "toolbar", search, chosen.button, deleted.label, iconButton("refresh", "Refresh", listing.reload, "r")),
    listing.element,
  );
  if (!isLogs) acceptDrops(element, add);
  listing.reload().then(() => takesFocus && listing.element.querySelector("tbody")?.rows[0].focus());
  return element;
}

/**
 * @param {Container} container
 * @param {string} prefix
 */
async function newFolder(container, prefix) {
  const name = h("input", { required: true, spellcheck: false });
  const content = [field("Name", name, "A folder is only a prefix of names. It lasts once a blob is uploaded to it.")];
  const submit = async () => {
    // The server would normalize such a path, and store the uploads under another prefix.
    if (/\.(\/|$)|\\/.test(name.value)) throw new Error("A folder name cannot end with a dot or hold a backslash.");
  };
  if (!(await ask({ title: "New folder", content, verb: "Open", submit }))) return;
  go("blobs", { container: container.name, prefix: prefix + name.value.replace(/\/?$/, "/") });
}

/** @param {Item} item */
const isLive = (item) => !item.isDeleted && !item.hasVersionsOnly;

/**
 * @param {Container} container
 * @param {string} prefix
 * @param {(items: Item[]) => unknown} remove
 * @returns {import("../../ui/grid.js").Column<Item>[]}
 */
function columns(container, prefix, remove) {
  /** @param {Item} item */
  const name = (item) => {
    const shown = userText(item.name.slice(prefix.length) || "(this prefix)");
    const properties = { className: "named", title: item.name };
    return h(
      "span",
      properties,
      icon(item.isFolder ? "folder" : "file"),
      shown,
      !isLive(item) && badge("deleted", "bad"),
    );
  };
  /** @param {Item} item */
  const actions = (item) =>
    isLive(item) &&
    h(
      "span",
      "row end",
      !item.isFolder && iconButton("download", "Download", () => save(container, item)),
      !item.isFolder && iconButton("link", "SAS link", () => showLink(container, item.name)),
      iconButton("trash", "Delete", () => remove([item])),
    );
  return [
    { title: "Name", kind: "grow", cell: name },
    { title: "Size", kind: "number", cell: (item) => !item.isFolder && bytes(item.size) },
    { title: "Type", kind: "muted roomy brief", cell: (item) => userText(item.properties["Content-Type"] ?? "") },
    {
      title: "Modified",
      kind: "muted roomy",
      cell: (item) => !item.isFolder && time(item.properties["Last-Modified"]),
    },
    { title: h("span", "unseen", "Actions"), kind: "actions roomy", cell: actions },
  ];
}

/**
 * @param {Container} container
 * @param {string} prefix
 */
function crumbs(container, prefix) {
  const folders = prefix.match(/[^/]*\/|[^/]+$/g) ?? [];
  const links = [container.name, ...folders].map((name, depth) => {
    const target = href("blobs", { container: container.name, prefix: folders.slice(0, depth).join("") });
    return h("a", { href: target }, userText(name.replace(/(?<=.)\/$/s, "")));
  });
  return h("span", "crumbs", ...links);
}
