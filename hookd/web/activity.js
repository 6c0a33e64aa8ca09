// Each prompt with what it got and why, beside what was learned.

import { call, projects } from "./api.js";
import { ago, counted, dotted, empty, h, heading, list, memoryRow, projectName, refill, section } from "./parts.js";

/** @typedef {import("./api.js").Memory} Memory */
/** @typedef {{memory: Memory, injected: boolean, verdict: string, signals: Record<string, number>}} Judged */
/** @typedef {{id: string, at: string, project: string | null, prompt: string, tokens: number, milliseconds: number, results: Judged[]}} Prompt */

/** @param {Judged} result */
function why({ injected, verdict, signals }) {
  const percent = (/** @type {number} */ share) => `${Math.round(100 * share)}%`;
  const { semantic = 0, coverage = 0, links = 0, rule = 0 } = signals;
  if (!injected) return verdict;
  return dotted(
    rule > 0 && "a rule on this topic",
    links > 0.05 && "linked to a match",
    semantic > 0 && `${percent(semantic)} alike in meaning`,
    coverage > 0 && `${percent(coverage)} of the words`,
  );
}

/** @param {Prompt} one */
function promptCard({ id, at, project, prompt, tokens, milliseconds, results }) {
  const rows = (/** @type {boolean} */ injected) =>
    results.filter((result) => result.injected === injected).map((result) => memoryRow(result.memory, why(result)));
  const [injected, missed] = [rows(true), rows(false)];
  injected.forEach((row) => row.classList.add("injected"));
  const got = tokens === 0 ? "nothing injected" : counted(tokens, "token") + (injected.length ? "" : " of locks or briefing");
  const about = dotted(ago(at), !projects.chosen && projectName(project), got, `${milliseconds.toFixed(1)} ms`);
  return h(
    "article.card.divided",
    {},
    h("div.padded", {}, h("p.prompt.text", {}, prompt || "(not kept)"), h("p.quiet", {}, about)),
    injected,
    missed.length > 0 && h("details.divided", { "data-key": id }, h("summary.quiet", {}, "What came nearest, and was left out"), missed),
  );
}

/** @param {Element} page */
export function activity(page) {
  let last = "";
  return async () => {
    /** @type {[Prompt[], {at: string, action: string, cause: string, memory: Memory}[]]} */
    const [prompts, changes] = await Promise.all([call("activity"), call("log", { limit: 20 })]);
    const learned = changes.filter(({ memory }, at) => changes.findIndex((one) => one.memory.id === memory.id) === at);
    const now = JSON.stringify([prompts, learned, new Date().getMinutes()]);
    if (now === last) return;
    last = now;
    refill(
      page,
      heading("Activity", "What each prompt was given, as it happens."),
      h(
        "div.columns",
        {},
        section("Prompts", prompts.length ? prompts.map(promptCard) : empty("No prompts yet", "Ask Claude Code something, and it shows up here. `aelf health` checks the hooks.")),
        section(
          "Learned",
          learned.length
            ? list(learned.map(({ at, cause, memory }) => memoryRow(memory, dotted(cause, ago(at)))))
            : empty("Nothing learned yet", "Rules, corrections and fixes are picked up as you work."),
        ),
      ),
    );
  };
}
