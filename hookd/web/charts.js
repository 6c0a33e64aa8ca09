// Small plots of measured numbers.

import { h } from "./parts.js";

const [WIDTH, HEIGHT, LEFT, BOTTOM] = [440, 130, 44, 20];

/** @typedef {{label: string, value: number | null}} Point */

/** @param {number} most The next of 1, 2, 4, 6 and 10 times a power of ten, whose half is round too. */
function roundUp(most) {
  const power = 10 ** Math.floor(Math.log10(Math.max(most, 2)));
  return power * ([1, 2, 4, 6, 10].find((step) => step * power >= Math.max(most, 2)) ?? 10);
}

/**
 * @param {string} name
 * @param {Point[]} points
 * @param {{unit?: string, top?: number, curve?: boolean}} options Bars, unless `curve`.
 */
export function chart(name, points, { unit = "", top, curve = false } = {}) {
  const most = top ?? roundUp(Math.max(...points.map(({ value }) => value ?? 0)));
  const step = (WIDTH - LEFT) / points.length;
  const x = (/** @type {number} */ at) => LEFT + step * (at + 0.5);
  const y = (/** @type {number} */ value) => 6 + (HEIGHT - BOTTOM - 6) * (1 - value / most);
  const shown = (/** @type {number} */ value) =>
    value.toLocaleString(undefined, { notation: "compact", maximumFractionDigits: 1 }) + unit;
  const grid = [0, most / 2, most].flatMap((value) => [
    h("line.grid", { x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value) }),
    h("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, shown(value)),
  ]);
  const marks = points.map(({ label, value }, at) => {
    if (value === null) return null;
    const tip = h("title", {}, `${label}: ${shown(value)}`);
    const height = Math.max(y(0) - y(value), 1);
    return curve
      ? h("circle.mark", { cx: x(at), cy: y(value), r: 3.5 }, tip)
      : h("rect.mark", { x: x(at) - step * 0.35, width: step * 0.7, y: y(0) - height, height, rx: 1.5 }, tip);
  });
  const path = points.map(({ value }, at) => `${at ? "L" : "M"}${x(at)} ${y(value ?? 0)}`).join("");
  const told = points.flatMap(({ label, value }) => (value === null ? [] : [`${label}: ${shown(value)}`]));
  return h(
    "svg.chart",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${name}. ${told.join(", ")}` },
    grid,
    curve && h("path.curve", { d: path }),
    marks,
    h("text", { x: LEFT, y: HEIGHT - 2 }, points[0]?.label),
    h("text", { x: WIDTH, y: HEIGHT - 2, "text-anchor": "end" }, points.at(-1)?.label),
  );
}
