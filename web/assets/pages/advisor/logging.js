// Offers to turn logging on, where the lack of it would leave a page empty.

import { getSettings, setSetting } from "../../api/properties.js";
import { services } from "../../api/session.js";
import { button } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { loader, notice } from "../../ui/states.js";
import { done } from "../../ui/toast.js";

/** @param {AbortSignal} signal */
export function loggingOffer(signal) {
  const element = h("div", "optional");
  const load = loader(element, signal, async (signal) => {
    const settings = await Promise.all(services().map((service) => getSettings(service, signal)));
    const off = services().filter((_, index) => !settings[index].completeLogging);
    const turnOn = async () => {
      await Promise.all(off.map((service) => setSetting(service, "logging", true)));
      done("Logging is on");
      await load();
    };
    const text = `Logging is off, or partly off, for ${new Intl.ListFormat("en-GB").format(off)}, so requests are missing here.`;
    return [
      off.length > 0 &&
        notice("warn", h("div", "row spread", text, button("Turn logging on", turnOn, { kind: "small" }))),
    ];
  });
  load();
  return element;
}

/** Ages that the log's routes take, and their names. */
export const PERIODS = [
  ["1h", "Last hour"],
  ["15m", "Last 15 minutes"],
  ["1d", "Last day"],
  ["7d", "Last 7 days"],
];
