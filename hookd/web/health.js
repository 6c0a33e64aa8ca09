// How recall has been doing, and whether all is well.

import { call } from "./api.js";
import { chart } from "./charts.js";
import { empty, h, heading, prose, refill, section } from "./parts.js";

/** @typedef {{date: string, prompts: number, silent_prompts: number, tokens_injected: number, median_milliseconds: number | null, fixes_reused: number}} Day */
/** @typedef {{name: string, ok: boolean, detail: string, remedy: string | null}} Check */

const DAYS = 30;

/** @param {Day[]} days @param {string} title @param {(day: Day) => number | null} measure @param {{unit?: string, top?: number}} [options] */
function plot(days, title, measure, options) {
  const points = Array.from({ length: DAYS }, (_, at) => {
    const date = new Date();
    date.setDate(date.getDate() + at + 1 - DAYS);
    const day = days.find((one) => new Date(`${one.date}T00:00`).toDateString() === date.toDateString());
    return { label: date.toLocaleDateString(undefined, { month: "short", day: "numeric" }), value: day ? measure(day) : null };
  });
  return h("figure.card.padded.stack", {}, h("figcaption", {}, h("h3", {}, title)), chart(title, points, options));
}

/** @param {Check} check */
function checkRow({ name, ok, detail, remedy }) {
  const told = h("div.text", {}, prose(detail), remedy && h("p.quiet", {}, prose(remedy)));
  return h("li.check", {}, h(ok ? "span.chip.good" : "span.chip.warn", {}, ok ? "ok" : "failing"), h("strong", {}, name), told);
}

/** @param {Element} page */
export function health(page) {
  return async () => {
    /** @type {[Day[], {checks: Check[]}]} */
    const [days, { checks }] = await Promise.all([call("trends", { days: DAYS }), call("health")]);
    const total = (/** @type {(day: Day) => number} */ measure) => days.reduce((sum, day) => sum + measure(day), 0);
    const prompts = total((day) => day.prompts);
    const tiles = {
      prompts: prompts.toLocaleString(),
      "got nothing": `${Math.round((100 * total((day) => day.silent_prompts)) / (prompts || 1))}%`,
      "tokens injected": total((day) => day.tokens_injected).toLocaleString(),
      "fixes worked again": total((day) => day.fixes_reused).toLocaleString(),
    };
    const measured = [
      h("div.tiles", {}, Object.entries(tiles).map(([name, value]) => h("div.card.padded", {}, h("strong", {}, value), h("span.quiet", {}, name)))),
      h(
        "div.pair",
        {},
        plot(days, "Median time to recall, in milliseconds", (day) => day.median_milliseconds),
        plot(days, "Tokens injected", (day) => day.tokens_injected),
        plot(days, "Prompts that got nothing", (day) => (day.prompts ? (100 * day.silent_prompts) / day.prompts : null), { unit: "%", top: 100 }),
        plot(days, "Fixes that worked again", (day) => day.fixes_reused),
      ),
    ];
    refill(
      page,
      heading("Health", `Measured on your own prompts: the latest, up to ${DAYS} days back.`),
      h("div.stack", {}, days.length ? measured : empty("Nothing measured yet", "The plots start with your first prompt.")),
      section("Checks", h("ul.card.divided", {}, checks.map(checkRow))),
    );
  };
}
