// The sidecar's operations, and the project that the page is showing.

/**
 * @typedef {{alpha: number, beta: number, balance?: number}} Confidence
 * @typedef {object} Memory
 * @property {string} id
 * @property {string} kind
 * @property {string} text
 * @property {string} source
 * @property {string} status
 * @property {string} at
 * @property {number} repeats
 * @property {Confidence} confidence
 * @property {{project: string | null, persona?: string}} scope
 * @property {boolean} [locked]
 * @property {string[]} [tags]
 * @property {Record<string, unknown>} [authors]
 * @property {{name: string, fate: string | null}[]} [anchors]
 * @property {{entity?: {name: string, type: string}}} [details]
 */

/** The chosen project's name, and the name of each project by its id. */
export const projects = { chosen: "", names: /** @type {Map<string | null, string>} */ (new Map()) };

/**
 * @param {string} operation
 * @param {Record<string, unknown>} [parameters]
 * @returns {Promise<any>}
 */
export async function call(operation, parameters = {}) {
  const body = JSON.stringify({ project: projects.chosen || null, ...parameters });
  const response = await fetch(`api/${operation}`, { method: "POST", body }).catch(() => null);
  if (!response || response.status === 403) {
    throw new Error("This page is no longer served. Run `aelf ui` for a new one.");
  }
  const output = await response.json();
  if (!response.ok) throw new Error(output.error);
  return output;
}

/** @param {Confidence} confidence */
export const mean = ({ alpha, beta }) => alpha / (alpha + beta);
