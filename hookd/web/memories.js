// Search as you type, with filters.

import { call } from "./api.js";
import { counted, empty, h, heading, list, memoryRow, refill } from "./parts.js";

/** @typedef {import("./api.js").Memory} Memory */

const PAGE = 50;
const STATES = { "": "Live", locked: "Locked", stale: "Stale", superseded: "Superseded", expired: "Expired", deleted: "Forgotten" };

/**
 * Only what is live is ranked. The rest is listed, and narrowed by its words here.
 * @param {{query: string, kind: string, source: string, state: string}} filters
 * @param {number} limit
 * @returns {Promise<Memory[]>}
 */
async function matching({ query, kind, source, state }, limit) {
  const narrowed = { kind: kind || null, limit: Math.min(query && (state || source) ? 10 * limit : limit, 1000) };
  /** @type {Memory[]} */
  const found = await (state === "locked"
    ? call("locked")
    : query && !state
      ? call("search", { query, ...narrowed })
      : call("list", { ...narrowed, source: source || null, ...(state && { [state]: true }) }));
  const words = state ? query.toLowerCase().split(/\s+/) : [];
  const fits = (/** @type {Memory} */ memory) =>
    (!kind || memory.kind === kind) && (!source || memory.source === source) && words.every((word) => memory.text.toLowerCase().includes(word));
  return found.filter(fits).slice(0, limit);
}

/** @param {Element} page */
export function memories(page) {
  const filters = { query: "", kind: "", source: "", state: "" };
  const results = h("div.stack", { "aria-live": "polite" });
  let [limit, asked, typing, isBuilt] = [PAGE, 0, 0, false];

  async function show() {
    const turn = ++asked;
    const found = await matching(filters, limit);
    if (turn !== asked) return;
    const more = () => ((limit += PAGE), show());
    const nothing = Object.values(filters).some(Boolean)
      ? empty("Nothing matches", "Try other words, or fewer filters.")
      : empty("No memories yet", "They come as you work. `aelf onboard` scans a repository, and `aelf import` brings notes or another tool's store.");
    refill(results, found.length ? list(found.map((memory) => memoryRow(memory))) : nothing);
    if (found.length === limit && limit < 1000) results.append(h("button", { click: more }, "Show more"));
  }

  /** @param {keyof typeof filters} name */
  const follow = (name) => (/** @type {{target: HTMLInputElement}} */ { target }) => {
    [filters[name], limit] = [target.value.trim(), PAGE];
    clearTimeout(typing);
    typing = setTimeout(show, name === "query" ? 120 : 0);
  };

  /** @param {keyof typeof filters} name @param {[string, string][]} options */
  const choice = (name, options) =>
    h("select", { "aria-label": name, change: follow(name) }, options.map(([value, label]) => h("option", { value }, label)));

  return async () => {
    if (!isBuilt) {
      const [stats] = await Promise.all([call("stats"), show()]);
      /** @param {Record<string, number>} counts @returns {[string, string][]} */
      const named = (counts) => Object.keys(counts).map((name) => [name, name]);
      isBuilt = true;
      return page.replaceChildren(
        heading("Memories", stats.memories ? `${counted(stats.memories, "memory", "memories")}. Open one to correct it.` : "All that aelf knows, for you to search and correct."),
        h(
          "div.stack",
          {},
          h(
            "div.row",
            { role: "search" },
            h("input", { type: "search", placeholder: "Search by words or meaning", "aria-label": "Search", input: follow("query") }),
            choice("kind", [["", "Any kind"], ...named(stats.by_kind)]),
            choice("source", [["", "Any source"], ...named(stats.by_source)]),
            choice("state", Object.entries(STATES)),
          ),
          results,
        ),
      );
    }
    await show();
  };
}
