// What needs a person's eye.

import { call } from "./api.js";
import { action, ago, dotted, empty, h, heading, list, memoryRow, refill, section, speaker } from "./parts.js";

/** @typedef {import("./api.js").Memory} Memory */
/** @typedef {{at: string, change: string, undone: boolean, steps: Record<string, Memory[]>}} Dream */

/** @param {{relation: string, later: Memory, earlier: Memory}} doubt */
function doubtCard({ relation, later, earlier }) {
  const pair = () => ({ one: later.id, other: earlier.id });
  const keep = (/** @type {string} */ label, /** @type {Memory} */ kept, /** @type {Memory} */ old) =>
    action(label, "supersede", () => ({ old: old.id, new: kept.id }), "Settled. The other stays in the history.");
  const side = (/** @type {string} */ age, /** @type {Memory} */ memory) => memoryRow(memory, dotted(age, speaker(memory), ago(memory.at)));
  const conflicts = relation === "contradicts";
  return h(
    "article.card.divided",
    {},
    h("p.caption.quiet", {}, conflicts ? "These may contradict each other" : "These may say the same"),
    h("div.pair.versus", {}, side("older", earlier), side("newer", later)),
    h(
      "div.row",
      {},
      conflicts ? [keep("Keep the older", earlier, later), keep("Keep the newer", later, earlier)] : action("Merge", "merge", pair, "Merged."),
      action("Both hold", "keep-both", pair, "Both are kept."),
    ),
  );
}

/** @param {Memory} memory */
function staleCard(memory) {
  const fates = memory.anchors?.flatMap(({ name, fate }) => (fate ? [`${name} ${fate}`] : [])) ?? [];
  return h(
    "article.card.divided",
    {},
    memoryRow(memory, fates.join("; ") || "unconfirmed for a long time"),
    h(
      "div.row",
      {},
      action("Still holds", "feedback", () => ({ belief_id: memory.id, signal: "used" }), "Confirmed."),
      action("Forget", "forget", () => ({ which: memory.id }), "Forgotten. You can bring it back under Memories.", "risky"),
    ),
  );
}

/** @param {Memory} lesson */
function lessonCard(lesson) {
  const it = () => ({ id: lesson.id });
  const buttons = [action("Apply", "lesson/apply", it, "Applied."), action("Dismiss", "lesson/dismiss", it, "Dismissed.", "risky")];
  return h("article.card.divided", {}, memoryRow(lesson), h("div.row", {}, buttons));
}

/** @param {Dream | null} dream */
function dreamCard(dream) {
  if (!dream) return empty("No dream yet", "Each night aelf merges duplicates and settles contradictions. `aelf dream` does it now.");
  const rows = Object.entries(dream.steps).flatMap(([what, all]) => all.map((memory) => memoryRow(memory, what)));
  if (!rows.length) return empty("Nothing to change", `The last dream was ${ago(dream.at)}.`);
  const undo = action("Undo this dream", "undo", () => ({ change: dream.change }), "The dream is undone, in all projects.");
  return [
    h("div.row.apart", {}, h("p.quiet", {}, `It ran ${ago(dream.at)}, and changed these.`), dream.undone ? h("span.chip.warn", {}, "undone") : undo),
    list(rows),
  ];
}

/** @param {Element} page */
export function review(page) {
  return async () => {
    const some = { limit: 20 };
    const [doubts, stale, lessons, dream] = await Promise.all([call("conflicts", some), call("stale", some), call("lesson/review", some), call("last-dream")]);
    refill(
      page,
      heading("Review", "What aelf is not sure enough of to settle by itself."),
      section("Conflicts", doubts.length ? doubts.map(doubtCard) : empty("No conflicts", "Memories that may contradict or repeat each other show up here.")),
      section("May be outdated", stale.length ? stale.map(staleCard) : empty("Nothing looks outdated", "A memory shows up here when the code that it names changes.")),
      section("Lessons", lessons.length ? lessons.map(lessonCard) : empty("No lessons await review", "Claude stores one when an experience is worth keeping.")),
      section("The last dream", dreamCard(dream)),
    );
  };
}
