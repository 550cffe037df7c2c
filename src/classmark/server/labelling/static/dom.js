// Build elements. A string always becomes a text node, so that no data is parsed as markup.

/** Return a `tag` element with `attributes` and `children`; an `onclick`-style key adds a listener. */
export function createElement(tag, attributes = {}, ...children) {
  return populateElement(document.createElement(tag), attributes, children);
}

/** Return an SVG element, as `createElement` does. */
export function createSvgElement(tag, attributes = {}, ...children) {
  return populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  setChildren(element, ...children);
  return element;
}

/** Replace the content of `element` with `children`, flattening arrays and omitting falsy values. */
export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
}

/** Return a button with `content` that calls `onclick`; `attributes.key` names its shortcut. */
export function createButton(content, onclick, { key, ...attributes } = {}) {
  const hint = key && createElement("kbd", { "aria-hidden": "true" }, KEY_SYMBOLS[key] ?? key);
  return createElement("button", { type: "button", onclick, "aria-keyshortcuts": key, ...attributes }, hint, content);
}

/** Return a button with the shortcut `key` that names the action `undo`, and calls `onclick`. */
export function createUndoButton(undo, onclick, key) {
  const summary = undo && createElement("bdi", { class: "truncated muted" }, undo.summary);
  return createButton(["Undo", summary], onclick, { key, class: "quiet", disabled: !undo });
}

const KEY_SYMBOLS = { ArrowLeft: "←", ArrowRight: "→", Escape: "Esc" };

/** Return `text` isolated from the direction of the text around it. */
export const isolateText = (text) => createElement("bdi", {}, text);

/** Return a paragraph of secondary `content`. */
export const createNote = (...content) => createElement("p", { class: "muted" }, content);

/** Return the card of a view, with the heading `title` and `content`. */
export function createPanel(title, ...content) {
  return createElement("section", { class: "card" }, createElement("h1", { tabindex: "-1" }, title), content);
}

/** Return a progress bar named `name` at `fraction`, which is indeterminate if that is undefined. */
export const createProgressBar = (name, fraction) => createElement("progress", { "aria-label": name, value: fraction });
