// What lies around one entity.

import { call } from "./api.js";
import { empty, h, heading, openMemory, refill } from "./parts.js";

/** @typedef {import("./api.js").Memory & {label: string}} Node */
/** @typedef {{from: string, to: string, relation: string, note?: string}} Edge */
/** @typedef {{x: number, y: number}} Place */

const [WIDTH, HEIGHT] = [820, 540];
/** Of the ellipse of each ring. */
const RADII = [[0, 0], [165, 130], [265, 240]];

/**
 * A tree in rings. Each node gets a share of the circle by how many leaves hang on it.
 * @param {string} root
 * @param {Edge[]} edges
 */
function layOut(root, edges) {
  /** @type {Map<string, string[]>} */
  const children = new Map([[root, []]]);
  for (const [id, own] of children) {
    for (const { from, to } of edges) {
      const other = from === id ? to : to === id ? from : root;
      if (!children.has(other)) (children.set(other, []), own.push(other));
    }
  }
  /** @param {string} id @returns {number} */
  const leaves = (id) => Math.max(1, (children.get(id) ?? []).reduce((sum, child) => sum + leaves(child), 0));
  /** @type {Map<string, Place>} */
  const places = new Map();
  /** @param {string} id @param {number} ring @param {number} start */
  const place = (id, ring, start) => {
    const angle = (2 * Math.PI * (start + leaves(id) / 2)) / leaves(root) + 0.4;
    const [across = 0, up = 0] = RADII[Math.min(ring, 2)] ?? [];
    places.set(id, { x: WIDTH / 2 + across * Math.cos(angle), y: HEIGHT / 2 + up * Math.sin(angle) });
    for (const child of children.get(id) ?? []) (place(child, ring + 1, start), (start += leaves(child)));
  };
  place(root, 0, 0);
  return places;
}

/** @param {Edge} edge @param {Place} from @param {Place} to */
function drawEdge({ relation, note }, from, to) {
  const isDrawn = relation !== "mentions" && relation !== "about";
  const short = isDrawn ? 12 / Math.hypot(to.x - from.x, to.y - from.y) : 0;
  const ends = { x1: from.x, y1: from.y, x2: to.x + (from.x - to.x) * short, y2: to.y + (from.y - to.y) * short };
  if (!isDrawn) return [h("line.faint", ends)];
  const middle = { x: (from.x + to.x) / 2, y: (from.y + to.y) / 2 + 4, "text-anchor": "middle" };
  return [h("line", { ...ends, "marker-end": "url(#arrow)" }), h("text.verb", middle, relation.replace("_", " "), note && h("title", {}, note))];
}

/** @param {Node} node @param {Place} place @param {boolean} isCentre */
function drawNode(node, { x, y }, isCentre) {
  const isEntity = node.kind === "entity";
  const go = () => (isEntity && !isCentre ? (location.hash = `graph/${node.id}`) : openMemory(node.id));
  const label = [...node.label].length > 24 ? `${[...node.label].slice(0, 23).join("")}…` : node.label;
  const side = x < WIDTH / 2 ? -1 : 1;
  const at = isEntity ? { x, y: y + (isCentre ? 27 : 22), "text-anchor": "middle" } : { x: x + 9 * side, y: y + 4, "text-anchor": side < 0 ? "end" : "start" };
  const keydown = (/** @type {KeyboardEvent} */ { key }) => key === "Enter" && go();
  return h(
    isEntity ? "g.entity" : "g",
    { tabindex: 0, role: "link", click: go, keydown },
    h("title", {}, node.text.slice(0, 300)),
    h("circle", { cx: x, cy: y, r: isCentre ? 11 : isEntity ? 8 : 4 }),
    h("text", at, label),
  );
}

/** @param {{nodes: Node[], edges: Edge[], is_cut: boolean}} map @param {string} centre */
function drawing({ nodes, edges, is_cut: isCut }, centre) {
  const places = layOut(centre, edges);
  const at = (/** @type {string} */ id) => places.get(id) ?? { x: 0, y: 0 };
  const arrow = h("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 8, markerHeight: 8, orient: "auto" }, h("path", { d: "M0 0 8 4 0 8z" }));
  const picture = h(
    "svg.map",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "group", "aria-label": "The graph" },
    arrow,
    edges.flatMap((edge) => drawEdge(edge, at(edge.from), at(edge.to))),
    nodes.map((node) => drawNode(node, at(node.id), node.id === centre)),
  );
  const legend = `Filled dots are entities, and open ones are facts and memories.${isCut ? " Only the nearest are shown." : ""}`;
  return h("figure.card.divided", {}, h("div.scrolls", {}, picture), h("figcaption.padded.quiet", {}, legend));
}

/** @param {Element} page @param {string} [chosen] */
export function graph(page, chosen) {
  return async () => {
    /** @type {import("./api.js").Memory[]} */
    const entities = await call("graph/list", { limit: 500 });
    const [title, centre] = [heading("Graph", "What a prompt can reach by naming an entity."), chosen ?? entities[0]?.id];
    if (!centre) return refill(page, title, empty("No entities yet", "`aelf graph rel Shop uses Redis` makes the first two."));
    const named = entities.flatMap(({ id, details }) => (details?.entity ? [{ id, ...details.entity }] : []));
    const links = named.sort((a, b) => a.name.localeCompare(b.name)).map(({ id, name, type }) =>
      h("li", {}, h("a", { href: `#graph/${id}`, "aria-current": id === centre }, h("span", {}, name), h("span.quiet", {}, type))),
    );
    const map = drawing(await call("graph/spread", { name: centre, limit: 24 }), centre);
    refill(page, title, h("div.columns.aside", {}, h("ul.card.entities", { "aria-label": "Entities" }, links), map));
    const scroller = map.firstElementChild;
    scroller?.scrollTo((scroller.scrollWidth - scroller.clientWidth) / 2, 0);
  };
}
