// Builds elements. A string is always text, never markup.

/** @typedef {Node | string | null | false} Child */

/** @param {Child[]} children @returns {(Node | string)[]} */
const present = (children) => children.flatMap((child) => (child ? [child] : []));

/** @template {Element} T
 * @param {T} element @param {Record<string, string | number>} attributes @param {Child[]} children */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  element.append(...present(children));
  return element;
}

/** @param {string} tag with its classes, as in "span.faint" @param {Child[]} children */
export function html(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const attributes = Object.fromEntries(classes.length ? [["class", classes.join(" ")]] : []);
  return filled(document.createElement(name), attributes, children);
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} classes @param {() => void} onclick @param {Child[]} children */
export const button = (classes, onclick, ...children) =>
  Object.assign(html(`button.${classes}`, ...children), { onclick });

/** @param {string} tag @param {string} colour */
export function coloured(tag, colour) {
  const element = html(tag);
  element.style.background = colour;
  return element;
}

/** @param {string} id @param {HTMLElement} element */
export const withId = (id, element) => Object.assign(element, { id });

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** Replaces an element's children, and hides the element if there are none.
 * @param {string} id @param {Child[]} children */
export function fill(id, ...children) {
  byId(id).replaceChildren(...present(children));
  byId(id).hidden = !byId(id).hasChildNodes();
}

/** Clears a canvas, whose units are then CSS pixels.
 * @param {string} id */
export function freshCanvas(id) {
  const canvas = /** @type {HTMLCanvasElement} */ (byId(id));
  const { clientWidth: width, clientHeight: height } = canvas;
  const pixels = [width, height].map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== pixels[0] || canvas.height !== pixels[1]) {
    [canvas.width, canvas.height] = pixels;
  }
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  return { context, width, height };
}
