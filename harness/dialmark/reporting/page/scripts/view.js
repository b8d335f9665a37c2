// The view (filters, order, the open sample) lives in the URL's fragment: #section?key=value&...

import { all } from "dom";

// A link to samples starts from none of these, and keeps the rest of the view.
export const SAMPLE_FILTERS = [
  "result",
  "status",
  "cause",
  "condition",
  "severity",
  "label",
  "answer",
  "confidence",
  "versus",
  "recheck",
  "search",
];

const listeners = [];
let section = "";
export let view = {};

function parse(fragment) {
  const [name, ...query] = fragment.replace(/^#/, "").split("?");
  return [name, Object.fromEntries(new URLSearchParams(query.join("?")))];
}

export function fragment(name, values) {
  const given = Object.entries(values).filter(([, value]) => (value ?? "") !== "");
  return `#${name}${given.length ? "?" : ""}${new URLSearchParams(given)}`;
}

export const cleared = (keys) => Object.fromEntries(keys.map((key) => [key, null]));

/** Call `draw` now, and again whenever a key for which `matters` is true changes. */
export function watch(matters, draw) {
  let drawn;
  const listener = () => {
    const current = JSON.stringify(
      Object.entries(view)
        .filter(([key]) => matters(key))
        .sort(),
    );
    if (current !== drawn) draw();
    drawn = current;
  };
  listeners.push(listener);
  listener();
}

function read() {
  [section, view] = parse(location.hash);
  for (const listener of listeners) listener();
}

/** Change some keys; null removes one. `step` makes it something that Back undoes. */
export function update(changes, { to = section, step = false } = {}) {
  history[step ? "pushState" : "replaceState"](null, "", fragment(to, { ...view, ...changes }));
  read();
}

export function showSection() {
  const target = document.getElementById(section);
  target?.scrollIntoView();
  target?.focus({ preventScroll: true });
}

export function follow(link) {
  const [to, changes] = parse(link);
  // Opening one sample leaves the user where they are.
  if (changes.sample) return update(changes, { step: true });
  const fresh = Object.keys(changes).length ? cleared([...SAMPLE_FILTERS, "order", "page"]) : {};
  update({ ...fresh, ...changes }, { to, step: true });
  showSection();
}

/** Bind links, and the controls that name a key of the view in `data-view`. */
export function bindView() {
  [section, view] = parse(location.hash);
  addEventListener("popstate", read);

  const change = ({ dataset, value }) => {
    const stale = dataset.view === "board" ? cleared(SAMPLE_FILTERS) : {};
    // Choosing the result that it disagrees with swaps the two.
    if (dataset.view === "result" && value === view.versus) stale.versus = view.result;
    update({ ...stale, page: null, [dataset.view]: value });
  };
  document.addEventListener("input", ({ target }) => {
    if (target.dataset.view) change(target);
  });
  document.addEventListener("click", (event) => {
    const button = event.target.closest("button[data-view]");
    if (button) change(button);
    const link = event.target.closest('a[href^="#"]');
    if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
      event.preventDefault();
      follow(link.hash);
    }
  });
  watch(() => true, showControls);
}

function showControls() {
  for (const control of all("input[data-view], select[data-view]")) {
    control.value = view[control.dataset.view] ?? "";
    if (control.selectedIndex < 0) control.selectedIndex = 0;
  }
  for (const group of all(".choices")) {
    const buttons = all("button", group);
    const pressed = buttons.find((b) => b.value === view[b.dataset.view]) ?? buttons[0];
    for (const button of buttons) button.setAttribute("aria-pressed", button === pressed);
  }
}
