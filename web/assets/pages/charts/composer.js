// Takes a data file, shows its columns, and lets the user choose what to draw.

import { readColumns } from "../../api/jobs.js";
import { button, field, iconButton, select, submitButton } from "../../ui/controls.js";
import { fill, h, userText } from "../../ui/dom.js";
import { chooseFiles } from "../../ui/files.js";
import { bytes, counted } from "../../ui/format.js";
import { grid } from "../../ui/grid.js";
import { icon } from "../../ui/icons.js";
import { empty, loader, notice } from "../../ui/states.js";
import { theme } from "../../ui/theme.js";
import { sampleFile } from "./sample.js";

/** @import { Column, Shape } from "../../api/jobs.js" */
/** @typedef {ReturnType<typeof import("./tracker.js").tracker>} Tracker */

const MARKS = /** @type {const} */ (["auto", "line", "area", "bar", "point", "histogram", "pie"]);
/** About as large as it is shown, and sharp on a dense screen. */
const SIZE = { width: 960, height: 504, scale: 2 };
const MOST_COLUMNS = 200;

/**
 * @param {AbortSignal} signal
 * @param {Tracker} tracker
 */
export function composer(signal, tracker) {
  const element = h("div");
  const choose = () => chooseFiles(false, ([{ file }]) => take(file));

  /** @param {File} file */
  function take(file) {
    const [choices, sample, reading] = [h("div"), h("div", "stack"), readingOptions()];
    const load = loader(choices, signal, async (signal) => {
      const shape = await readColumns(file, flags(reading), signal).catch((error) => {
        fill(sample);
        reading.querySelector("details")?.toggleAttribute("open", true);
        throw error;
      });
      fill(sample, ...firstRows(shape));
      const form = chartForm(shape.columns.slice(0, MOST_COLUMNS));
      form.onsubmit = (event) => {
        event.preventDefault();
        tracker.element.scrollIntoView({ block: "nearest" });
        tracker.submit(file, { ...flags(reading), ...flags(form), ...SIZE, theme: theme() });
      };
      return [form];
    });
    reading.onchange = load;
    reading.onsubmit = (event) => event.preventDefault();
    const name = h(
      "span",
      "named",
      icon("file"),
      h("strong", "", userText(file.name)),
      h("span", "hint", bytes(file.size)),
    );
    const header = h("div", "row spread unbroken", name, iconButton("upload", "Choose another file", choose, "n"));
    tracker.reset();
    fill(
      element,
      h(
        "div",
        "composer",
        h("div", "card stack", header, choices, reading),
        h("div", "stack wide", tracker.element, sample),
      ),
    );
    load();
  }

  const actions = [
    button("Choose a file", choose, { kind: "primary", key: "n" }),
    button("Use sample data", () => take(sampleFile())),
  ];
  const formats = "CSV, Excel, JSON, XML or Parquet, compressed or not.";
  fill(element, h("div", "dropzone", empty("upload", "Drop a data file here", formats, h("div", "row", ...actions))));
  return { element, take };
}

/**
 * A form's fields are named as the flags of `lazulite submit`. An empty one is left to its default.
 * @param {HTMLFormElement} form
 */
function flags(form) {
  const data = new FormData(form);
  return Object.fromEntries([...data.keys()].map((name) => [name, data.getAll(name).filter(Boolean).map(String)]));
}

/** @type {(name: string, choices: string[][]) => HTMLSelectElement} */
const menu = (name, choices) => Object.assign(select([["", "Automatic"], ...choices]), { name });

/** @param {Column[]} columns */
function chartForm(columns) {
  const names = columns.map(({ name }) => [name]);
  const marks = MARKS.map((mark) => {
    const input = h("input", {
      type: "radio",
      name: "mark",
      value: mark === "auto" ? "" : mark,
      checked: mark === "auto",
    });
    return h("label", "", input, icon(mark), mark);
  });
  const numbers = columns.filter((column) => column.is_numeric);
  const series = numbers.map(({ name }) =>
    h("label", "", h("input", { type: "checkbox", name: "y", value: name }), userText(name)),
  );
  const hint = numbers.length
    ? "With none chosen, the main amounts are drawn."
    : "Amounts written as text are drawn, or else rows are counted.";
  return h(
    "form",
    "stack",
    h("fieldset", "marks", h("legend", "", "Mark"), ...marks),
    field("X axis", menu("x", names)),
    h("fieldset", "chips", h("legend", "", "Y axis"), ...series, h("small", "", hint)),
    field("Colour by", menu("color", names)),
    field("Title", h("input", { name: "title" })),
    submitButton("Draw the chart"),
  );
}

function readingOptions() {
  /** @type {(name: string, placeholder: string) => HTMLInputElement} */
  const text = (name, placeholder) => h("input", { name, placeholder, spellcheck: false });
  const fields = h(
    "div",
    "options",
    field(
      "Date order",
      menu("date-order", [
        ["dmy", "Day first"],
        ["mdy", "Month first"],
      ]),
    ),
    field(
      "Decimal mark",
      menu("decimal", [
        ["point", "Point"],
        ["comma", "Comma"],
      ]),
    ),
    field("Sheet or table", text("table", "The first")),
    field("Encoding", text("encoding", "Automatic")),
    field("Delimiter", text("delimiter", "Automatic")),
    field("Header line", text("header-line", "Automatic")),
  );
  return h("form", "", h("details", "", h("summary", "", "How to read the file"), fields));
}

/** @param {Shape} shape */
function firstRows({ rows, columns, notes }) {
  /** @type {import("../../ui/grid.js").Column<number>[]} */
  const shown = columns.slice(0, MOST_COLUMNS).map(({ name, kind, is_numeric, sample }) => ({
    title: h("span", "", userText(name), h("small", "", kind)),
    kind: is_numeric ? "number" : "brief",
    cell: (row) => userText(sample[row]),
  }));
  return [
    notes.length > 0 && notice("accent", ...notes.map((note) => h("span", "", note))),
    grid(shown, [...(columns[0]?.sample.keys() ?? [])]),
    h("p", "hint", `${counted(rows, "row")} and ${counted(columns.length, "column")}.`),
  ];
}
