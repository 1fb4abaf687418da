// Advisor: what the account's log shows to be slow or dear, and how to fix it.

import { getFindings } from "../../api/log.js";
import { href } from "../../router.js";
import { badge, button, pageHeader, select } from "../../ui/controls.js";
import { h, prose, userText } from "../../ui/dom.js";
import { bytes, count, counted, duration, usd } from "../../ui/format.js";
import { empty, loader, notice } from "../../ui/states.js";
import { loggingOffer, PERIODS } from "./logging.js";

/** @param {AbortSignal} signal */
export function advisorPage(signal) {
  const content = h("div", "stack wide");
  const load = loader(content, signal, async (signal) => {
    const {
      records,
      findings,
      rare_rules: rareRules,
      unchecked_rules: uncheckedRules,
    } = await getFindings(period.value, signal);
    const log = h("a", { href: href("requests") }, counted(records, "logged request"));
    if (!records)
      return [empty("advisor", "No request to judge", "Run your program with logging on, and then look again.")];
    const gaps = describeGaps(rareRules, uncheckedRules);
    if (!findings.length && !gaps.length)
      return [empty("check", "Nothing to fix", h("span", "", "No rule found anything in ", log, "."))];
    const order = findings.length ? " Those that took the most time come first." : "";
    const summary = h("p", "hint", `${counted(findings.length, "finding")} in `, log, `.${order}`);
    return [summary, ...findings.map(finding), gaps.length > 0 && notice("accent", ...gaps)];
  });
  const period = Object.assign(select(PERIODS, load), { ariaLabel: "Period" });
  load();
  return h(
    "div",
    "page",
    pageHeader("Advisor", period, button("Look again", load, { icon: "refresh", key: "r" })),
    loggingOffer(signal),
    content,
  );
}

/**
 * Returns a paragraph for each reason why the findings may be incomplete.
 * @param {string[]} rareRules
 * @param {import("../../api/log.js").UncheckedRule[]} uncheckedRules
 */
function describeGaps(rareRules, uncheckedRules) {
  const lines = [...new Set(uncheckedRules.map(({ reason }) => reason))].map((reason) => {
    const rules = uncheckedRules.filter((unchecked) => unchecked.reason === reason).map(({ rule }) => rule);
    return `Not checked, since ${reason}: ${rules.join(", ")}.`;
  });
  if (rareRules.length)
    lines.push(`Too rare for a finding: ${rareRules.join(", ")}. \`lazulite advise --min-count 1\` shows them.`);
  return lines.map((line) => h("p", "", prose(line)));
}

/** @param {import("../../api/log.js").Finding} finding */
function finding({ rule, resource, summary, evidence, cost, fix, caveat }) {
  const most = Math.max(...evidence.map(({ count }) => count));
  /** @param {{ count: number, what: string }} line */
  const proof = (line) => {
    const bar = h("span", "bar");
    bar.style.width = `${Math.max(5, (100 * line.count) / most)}%`;
    return h("li", "", h("b", "", count(line.count)), bar, userText(line.what));
  };
  /** @type {(value: string, what: string) => HTMLElement} */
  const figure = (value, what) => h("span", "", h("b", "", value), ` ${what}`);
  const costs = h(
    "p",
    "figures",
    figure(count(cost.requests), "requests"),
    figure(duration(cost.seconds), "spent"),
    figure(bytes(cost.bytes), "moved"),
    cost.usd_per_month === null
      ? figure(usd(cost.usd), "at Azure's prices")
      : figure(usd(cost.usd_per_month), "a month at this pace"),
  );
  return h(
    "article",
    { className: "card finding", ariaLabel: rule },
    h(
      "div",
      "stack",
      h("div", "row", badge(rule, "warn"), h("span", "hint", userText(resource))),
      h("h2", "", userText(summary)),
      h("ul", { className: "evidence", ariaLabel: "Evidence" }, ...evidence.map(proof)),
      costs,
    ),
    h("div", "fix stack tight", h("h3", "", "Fix"), h("p", "", prose(fix)), caveat && h("p", "hint", prose(caveat))),
  );
}
