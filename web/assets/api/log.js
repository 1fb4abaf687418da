// The account's request log, and what the advisor finds in it.

import { Container, LOGS } from "./blobs.js";
import { download, getJson, url } from "./http.js";
import { account, services } from "./session.js";
import { pages, unlessMissing } from "./storage.js";

/** @import { Item } from "./blobs.js" */
/** @typedef {Record<string, string | number | null>} Entry One request, by the columns of `lazulite logs`. */
/** @typedef {{ rule: string, reason: string }} UncheckedRule */
/**
 * @typedef {object} Finding
 * @property {string} rule
 * @property {string} resource
 * @property {string} summary
 * @property {{ count: number, what: string }[]} evidence
 * @property {{ requests: number, seconds: number, bytes: number, usd: number, usd_per_month: number | null }} cost
 * @property {string} fix
 * @property {string | null} caveat
 */

export const KEPT_ENTRIES = 1000;
const HOUR_MS = 3_600_000;
/** Of each service's new logs, only the newest are read: about as much as holds the entries that are kept. */
const TAIL = { blobs: 100, bytes: 1 << 20 };

/**
 * @param {string} since An age, such as `1h`.
 * @param {AbortSignal} signal
 * @returns {Promise<{ records: number, findings: Finding[], rare_rules: string[], unchecked_rules: UncheckedRule[] }>}
 */
export const getFindings = (since, signal) =>
  getJson("/api/findings", { query: { account: account.name, since }, signal });

/** @param {{ since: string, service?: string }} selection */
export const exportLog = (selection) =>
  download(url("/api/log.csv", { account: account.name, ...selection }), `${account.name}-requests.csv`);

/** Follows `$logs`, from the start of the previous hour. */
export class LogTail {
  /** @type {Entry[]} Newest first. */
  entries = [];
  #logs = new Container(LOGS);
  /** For each service, the name of the last log that was seen, or of the folder to start in. */
  #seen = new Map(services().map((service) => [service, `${service}/${hourFolder(Date.now() - HOUR_MS)}`]));

  /**
   * Resolves to whether there is anything new.
   * @param {AbortSignal} signal
   */
  async advance(signal) {
    const fresh = await Promise.all([...this.#seen].map(([service, seen]) => this.#after(service, seen, signal)));
    const blob = fresh.flatMap(tail);
    if (!blob.length) return false;
    /** @type {{ columns: string[], rows: Entry[string][][] }} */
    const { columns, rows } = await getJson("/api/log", { query: { account: this.#logs.account.name, blob }, signal });
    [...this.#seen].forEach(([service, seen], index) => {
      this.#seen.set(service, fresh[index].at(-1)?.name ?? seen);
    });
    const entries = rows.map((cells) => Object.fromEntries(columns.map((name, index) => [name, cells[index]])));
    const all = [...entries, ...this.entries].sort((a, b) => `${b.time}`.localeCompare(`${a.time}`));
    this.entries = all.slice(0, KEPT_ENTRIES);
    return true;
  }

  /**
   * @param {string} service
   * @param {string} seen
   * @param {AbortSignal} signal
   */
  async #after(service, seen, signal) {
    const query = { prefix: `${service}/`, startFrom: seen, maxresults: 5000 };
    /** @param {string} marker */
    const page = async (marker) =>
      (await unlessMissing(this.#logs.list({ ...query, marker }, signal))) ?? { items: [], next: "" };
    const logs = [];
    for await (const items of pages(page)) logs.push(...items.filter(({ name }) => name !== seen));
    return logs;
  }
}

/** @param {Item[]} logs */
function tail(logs) {
  const names = [];
  let bytes = 0;
  for (const { name, size } of logs.slice(-TAIL.blobs).reverse()) {
    if (bytes < TAIL.bytes) names.push(name);
    bytes += size;
  }
  return names;
}

/** @param {number} time */
const hourFolder = (time) => `${new Date(time).toISOString().slice(0, 13).replace(/[-T]/g, "/")}00/`;
