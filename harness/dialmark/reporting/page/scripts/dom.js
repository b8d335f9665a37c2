// Building elements. Strings only ever become text nodes, so a reply can't become markup.

export const one = (selector, root = document) => root.querySelector(selector);
export const all = (selector, root = document) => [...root.querySelectorAll(selector)];

const present = (value) => value !== null && value !== undefined && value !== false;

/** `el("a", {href: "#"}, "text", child)`. Attributes and children that are null or false are skipped. */
export function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (present(value)) node.setAttribute(name, value);
  }
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(present));
  return node;
}

/** Give a select its `[value, text]` options and choose one, or else the first. */
export function setOptions(select, options, chosen) {
  fill(
    select,
    options.map(([value, text]) => el("option", { value }, text)),
  );
  if (options.some(([value]) => value === chosen)) select.value = chosen;
}
