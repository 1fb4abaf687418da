// The service properties that the pages turn on and off.

import { Container, LOGS } from "./blobs.js";
import { statusOf } from "./http.js";
import { address, request } from "./storage.js";
import { Table } from "./tables.js";
import { child, readXml, text, writeXml } from "./xml.js";

/** @import { Service } from "./session.js" */
/** @typedef {"logging" | "metrics" | "softDelete"} Setting */

const DEFAULT_DAYS = 7;
const query = { restype: "service", comp: "properties" };
const SECTIONS = {
  logging: ["Logging"],
  metrics: ["HourMetrics", "MinuteMetrics"],
  softDelete: ["DeleteRetentionPolicy"],
};

/** @param {Element | undefined} section */
const isOn = (section) => ["Enabled", "Read", "Write", "Delete"].some((name) => text(section, name) === "true");

/**
 * @param {Service} service
 * @param {AbortSignal} [signal]
 * @returns {Promise<Record<Setting | "completeLogging", boolean>>}
 */
export async function getSettings(service, signal) {
  const properties = await readXml(await request(address(service), { query, signal }));
  /** @param {Setting} setting */
  const read = (setting) => SECTIONS[setting].some((name) => isOn(child(properties, name)));
  const completeLogging = ["Read", "Write", "Delete"].every((name) => text(properties, "Logging", name) === "true");
  return { logging: read("logging"), completeLogging, metrics: read("metrics"), softDelete: read("softDelete") };
}

/**
 * @param {Service} service
 * @param {Setting} setting
 * @param {boolean} on
 */
export async function setSetting(service, setting, on) {
  const target = address(service);
  const properties = await readXml(await request(target, { query }));
  const sections = [];
  for (const name of SECTIONS[setting]) {
    const section = child(properties, name);
    // A new retention policy would delete the existing logs or metrics, so only a section that has none gets one.
    const isUnused = setting !== "softDelete" && !isOn(section) && !(await hasData(service, name));
    sections.push([name, switched(setting, section, on, isUnused)]);
  }
  const body = writeXml({ StorageServiceProperties: Object.fromEntries(sections) });
  await request(target, { method: "PUT", query, body });
}

/**
 * Whether the account holds logs or metrics that a section's retention policy applies to.
 * @param {Service} service
 * @param {string} sectionName
 */
async function hasData(service, sectionName) {
  if (sectionName === "Logging") {
    const { items } = await new Container(LOGS).list({ prefix: `${service}/` });
    return items.length > 0;
  }
  // Table names ignore letter case.
  const table = new Table(`$Metrics${sectionName.replace("Metrics", "")}PrimaryTransactions${service}`);
  try {
    const { items } = await table.query("", "", new AbortController().signal);
    return items.length > 0;
  } catch (error) {
    if (statusOf(error) === 404) return false;
    throw error;
  }
}

/**
 * @param {Setting} setting
 * @param {Element | undefined} section
 * @param {boolean} on
 * @param {boolean} isUnused
 */
function switched(setting, section, on, isUnused) {
  if (setting === "softDelete") {
    const Days = on ? text(section, "Days") || DEFAULT_DAYS : undefined;
    return { Enabled: on, Days, AllowPermanentDelete: text(section, "AllowPermanentDelete") === "true" };
  }
  const Days = text(section, "RetentionPolicy", "Days") || (isUnused ? DEFAULT_DAYS : undefined);
  const switches =
    setting === "logging" ? { Delete: on, Read: on, Write: on } : { Enabled: on, IncludeAPIs: on || undefined };
  return { Version: text(section, "Version"), ...switches, RetentionPolicy: { Enabled: Days !== undefined, Days } };
}
