// What every view is built from. Strings only ever become text nodes.

import { call, projects } from "./api.js";

/** @typedef {import("./api.js").Memory} Memory */
/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | ((event: any) => unknown)>} Attributes */

const DRAWN = new Set(["svg", "g", "line", "circle", "rect", "path", "text", "title", "marker"]);

/**
 * @param {string} selector A tag with its classes, such as `p.quiet`.
 * @param {Attributes} attributes A function is the listener of the event of its name.
 * @param {(Child | Child[])[]} children
 */
export function h(selector, attributes = {}, ...children) {
  const [tag = "div", ...classes] = selector.split(".");
  const element = DRAWN.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, String(value));
  }
  element.append(...children.flat().flatMap((child) => (child ? [child] : [])));
  return element;
}

/** @param {string} selector */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @param {string} words In which a pair of backticks on one line marks code. */
export const prose = (words) => words.split(/(?<!`)`([^`\n]+)`(?!`)/).map((part, at) => (at % 2 ? h("code", {}, part) : part));

/** @param {string} title @param {string} lead */
export const heading = (title, lead) => h("div", {}, h("h1", {}, title), h("p.quiet", {}, lead));

/** @param {string} title @param {(Child | Child[])[]} children */
export const section = (title, ...children) => h("section.stack", { "aria-label": title }, h("h2", {}, title), ...children);

/** @param {string} title @param {string} help */
export const empty = (title, help) => h("div.empty", {}, h("strong", {}, title), h("p", {}, prose(help)));

/** @param {number} count @param {string} one @param {string} [many] */
export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString()} ${count === 1 ? one : many}`;

/** @param {string} at */
export function ago(at) {
  const minutes = Math.floor((Date.now() - Date.parse(at)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  if (minutes < 30 * 24 * 60) return `${counted(Math.floor(minutes / 1440), "day")} ago`;
  return new Date(at).toLocaleDateString(undefined, { dateStyle: "medium" });
}

/** @param {(string | false | undefined)[]} parts */
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

/** @param {string | null} id */
export const projectName = (id) => (id ? projects.names.get(id) : "all projects");

/** @param {Memory} memory */
export const speaker = ({ source, authors }) => (source === "teammate" && Object.keys(authors ?? {})[0]) || source;

/** @param {Memory} memory */
export function chips(memory) {
  return [
    h("span.chip", {}, memory.kind),
    memory.locked && h("span.chip.good", {}, "locked"),
    memory.status !== "live" && h("span.chip.warn", {}, memory.status === "deleted" ? "forgotten" : memory.status),
    (memory.confidence.balance ?? 0) <= -1 && !memory.locked && h("span.chip.warn", {}, "not injected"),
  ];
}

/** @param {string} id */
export const openMemory = (id) => dispatchEvent(new CustomEvent("aelf:open", { detail: id }));

/** @param {Memory} memory @param {string} [note] Instead of where it is from. */
export function memoryRow(memory, note) {
  const about = dotted(speaker(memory), ago(memory.at), !projects.chosen && projectName(memory.scope.project));
  return h(
    memory.status === "live" ? "button.memory" : "button.memory.retired",
    { click: () => openMemory(memory.id), "data-key": memory.id },
    h("span.text", {}, prose(memory.text.slice(0, 600))),
    h("span.row", {}, chips(memory), h("span.quiet", {}, note ?? about)),
  );
}

/** @param {Element[]} rows */
export const list = (rows) => h("ul.card.divided", {}, rows.map((row) => h("li", {}, row)));

let toastTimer = 0;

/** @param {string} message */
export function toast(message) {
  const box = find("#toast");
  box.replaceChildren(message);
  // Shown anew, so that it is above a dialog that has opened since.
  box.hidePopover();
  box.showPopover();
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.hidePopover(), 5000);
}

/**
 * A button that runs an operation, says what came of it, and has the page follow.
 * @param {string} label
 * @param {string} operation
 * @param {() => Record<string, unknown>} parameters
 * @param {string} done
 * @param {string} [style]
 */
export function action(label, operation, parameters, done, style = "") {
  const click = async () => {
    await call(operation, parameters());
    toast(done);
    dispatchEvent(new Event("aelf:changed"));
  };
  return h(`button.${style}`, { click, "data-key": operation }, label);
}

/**
 * Replaces what an element holds, and keeps the keyboard's place and what was unfolded.
 * @param {Element} parent
 * @param {Node[]} children
 */
export function refill(parent, ...children) {
  const keyed = () => [...parent.querySelectorAll("[data-key]")].map((one) => /** @type {HTMLElement} */ (one));
  const focused = keyed().find((one) => one.contains(document.activeElement))?.dataset.key;
  const unfolded = keyed().filter((one) => one.hasAttribute("open")).map((one) => one.dataset.key);
  parent.replaceChildren(...children);
  keyed().filter((one) => unfolded.includes(one.dataset.key)).forEach((one) => one.setAttribute("open", ""));
  keyed().find((one) => one.dataset.key === focused)?.focus();
}
