// Chooses the view by the address, and keeps it current.

import { activity } from "./activity.js";
import { call, projects } from "./api.js";
import "./detail.js";
import { graph } from "./graph.js";
import { health } from "./health.js";
import { memories } from "./memories.js";
import { empty, find, h, toast } from "./parts.js";
import { review } from "./review.js";

/** Each takes its element, and gives the function that brings that up to date. */
const VIEWS = new Map(Object.entries({ activity, memories, review, graph, health }));
const LIVE_EVERY_MS = 1000;
const PROJECTS_EVERY_MS = 30_000;

const picker = /** @type {HTMLSelectElement} */ (find("#project"));
let current = { isLive: false, update: async () => {} };

async function route() {
  const [wanted = "", argument] = location.hash.slice(1).split("/");
  const name = VIEWS.has(wanted) ? wanted : "activity";
  for (const link of document.querySelectorAll("nav a")) {
    if (link.getAttribute("href") === `#${name}`) link.setAttribute("aria-current", "page");
    else link.removeAttribute("aria-current");
  }
  document.title = `${find("nav [aria-current]").textContent} · aelf`;
  const page = h("div");
  find("main").replaceChildren(page);
  current = { isLive: name === "activity", update: (VIEWS.get(name) ?? activity)(page, argument) };
  await current.update().catch((/** @type {Error} */ error) => page.replaceChildren(empty("That did not work", error.message)));
}

/** This also tells the sidecar that the page is still open. */
async function loadProjects() {
  /** @type {{id: string, name: string}[]} */
  const all = await call("projects", { project: null });
  for (const { id, name } of all.filter(({ id }) => !projects.names.has(id))) {
    projects.names.set(id, name);
    picker.append(h("option", {}, name));
  }
}

addEventListener("hashchange", route);
addEventListener("aelf:changed", () => current.update());
addEventListener("unhandledrejection", ({ reason }) => toast(reason.message));
addEventListener("keydown", (event) => {
  const box = document.querySelector("input[type=search]");
  if (event.key === "/" && box instanceof HTMLElement && !document.activeElement?.matches("input, textarea")) {
    event.preventDefault();
    box.focus();
  }
});
picker.addEventListener("change", () => {
  projects.chosen = picker.value;
  if (location.hash.includes("/")) location.hash = "graph";
  else route();
});
setInterval(() => current.isLive && !document.hidden && current.update(), LIVE_EVERY_MS);
setInterval(loadProjects, PROJECTS_EVERY_MS);
loadProjects().finally(route);
