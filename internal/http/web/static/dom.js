// @ts-check
// Builds nodes. All text goes through here, and stays text.

/**
 * @typedef {Node | string | false | undefined} Child
 * @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => void)>} Attributes
 */

/** Spells out the characters that are invisible or would reorder the text around them. @param {string} text */
const visible = (text) =>
  text.replace(/(?!\n)[\p{Cc}\p{Bidi_Control}]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** @param {Child[]} children */
const nodes = (children) =>
  children.flatMap((child) => (!child ? [] : typeof child === "string" ? new Text(visible(child)) : child));

/** @template {Element} E @param {E} node @param {Attributes} attributes @param {Child[]} children */
function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== undefined) node.setAttribute(name, String(value));
  }
  node.append(...nodes(children));
  return node;
}

/** An attribute whose value is a function is a listener.
 * @type {(tag: string, attributes?: Attributes, ...children: Child[]) => HTMLElement} */
export const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** Gives a node new children. @param {Element} node @param {...Child} children */
export function fill(node, ...children) {
  node.replaceChildren(...nodes(children));
}

/** Like fill, but leaves equal children alone, with the focus or the selection in them.
 * @param {Element} node @param {...Child} children */
export function refresh(node, ...children) {
  const fresh = nodes(children);
  if (fresh.length !== node.childNodes.length || fresh.some((child, i) => !child.isEqualNode(node.childNodes[i]))) {
    node.replaceChildren(...fresh);
  }
}

/** Shows the text in a node, or hides the node if there is none. @param {HTMLElement} node @param {string} [text] */
export function tell(node, text) {
  refresh(node, text);
  node.hidden = !text;
}

/** @param {string} message */
export const failure = (message) => html("p", { class: "notice failed", role: "alert" }, message);
