// One memory, with all that can be done to it.

import { call, mean } from "./api.js";
import { chart } from "./charts.js";
import { action, ago, chips, counted, dotted, find, h, list, memoryRow, projectName, refill, speaker } from "./parts.js";

/** @typedef {import("./api.js").Memory} Memory */
/** @typedef {{at: string, action: string, cause: string, by?: string, before?: {memory?: Memory}, after?: {memory?: Memory}}} Change */

const dialog = /** @type {HTMLDialogElement} */ (find("dialog"));
let shownId = "";

/** @param {Memory} memory */
function editor(memory) {
  const { id } = memory;
  const box = /** @type {HTMLTextAreaElement} */ (h("textarea", { "aria-label": "Text" }, memory.text));
  const area = h("div.stack");
  const edit = () => {
    const save = action("Save", "update", () => ({ id, text: box.value }), "Saved. The earlier text is in its history.", "main");
    area.replaceChildren(box, h("div.row", {}, save, h("button", { click: () => showMemory(id) }, "Cancel")));
    box.focus();
  };
  const buttons = memory.status !== "live"
    ? [action("Bring back", "undelete", () => ({ ids: id }), "It is back.", "main")]
    : [
        h("button", { click: edit, "data-key": "update" }, "Edit"),
        memory.locked
          ? action("Unlock", "demote", () => ({ belief_id: id }), "It is an ordinary memory again.")
          : action("Lock", "lock", () => ({ statement: id }), "Locked. Every conversation gets it."),
        action("Useful", "feedback", () => ({ belief_id: id, signal: "used" }), "Counted as useful."),
        action("Harmful", "feedback", () => ({ belief_id: id, signal: "harmful" }), "Counted as harmful."),
        action("Forget", "forget", () => ({ which: id }), "Forgotten. You can bring it back.", "risky"),
      ];
  area.append(h("p.text", {}, memory.text), h("div.row", {}, buttons));
  return area;
}

/** @param {Change} change */
function changeRow({ at, action: done, cause, by, before, after }) {
  const was = before?.memory?.text;
  return h(
    "li",
    {},
    h("div.row", {}, h("span.chip", {}, done), h("span.quiet", {}, dotted(cause, by, ago(at)))),
    was !== after?.memory?.text && was && h("p.quiet.text", {}, `Was: ${was.slice(0, 400)}`),
  );
}

/** @param {string} id */
export async function showMemory(id) {
  /** @type {[Memory & {confidence_now: import("./api.js").Confidence, links: {other: Memory, relation: string, from: string}[]}, Change[]]} */
  const [memory, history] = await Promise.all([call("get", { id }), call("history", { id })]);
  const percent = (/** @type {import("./api.js").Confidence} */ sure) => Math.round(100 * mean(sure));
  const states = history.flatMap(({ at, after }) => (after?.memory ? [{ label: ago(at), value: percent(after.memory.confidence) }] : []));
  const curve = [...states.slice(-40), { label: "now", value: percent(memory.confidence_now) }];
  const facts = {
    Confidence: `${percent(memory.confidence_now)}%`,
    From: dotted(speaker(memory), counted(memory.repeats, "time"), ago(memory.at)),
    "Holds in": dotted(projectName(memory.scope.project), memory.scope.persona && `persona ${memory.scope.persona}`),
    Tags: memory.tags?.join(", "),
    Id: memory.id.slice(-7).toLowerCase(),
  };
  const links = memory.links.map(({ other, relation, from }) => {
    const verb = relation.replace("_", " ");
    return memoryRow(other, from === memory.id ? `the memory above ${verb} this` : `this ${verb} the memory above`);
  });
  const part = (/** @type {string} */ title, /** @type {Element} */ content) => h("section.stack", {}, h("h3", {}, title), content);
  refill(
    dialog,
    h(
      "div.stack",
      {},
      h("div.row.apart", {}, h("div.row", {}, chips(memory)), h("button", { click: () => dialog.close() }, "Close")),
      editor(memory),
      h("dl", {}, Object.entries(facts).flatMap(([name, value]) => (value ? [h("dt", {}, name), h("dd.text", {}, value)] : []))),
      states.length > 0 && part("Confidence, change by change", chart("Confidence", curve, { unit: "%", top: 100, curve: true })),
      links.length > 0 && part("Linked", list(links)),
      history.length > 0 && part("History", h("ol.stack", {}, history.slice(-40).reverse().map(changeRow))),
    ),
  );
  shownId = id;
  if (!dialog.open) dialog.showModal();
}

addEventListener("aelf:open", (event) => showMemory(/** @type {CustomEvent<string>} */ (event).detail));
addEventListener("aelf:changed", () => dialog.open && showMemory(shownId));
dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());
