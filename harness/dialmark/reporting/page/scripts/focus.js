// Keeps the keyboard's focus from hiding under a table's pinned names and headings.

import { one } from "dom";

const MARGIN = 6;

const pinnedBox = (element, target) =>
  element && !element.contains(target) && getComputedStyle(element).position === "sticky"
    ? element.getBoundingClientRect()
    : null;

function reveal(target) {
  const scroller = target.closest(".scroll");
  const box = target.getBoundingClientRect();
  const name = one(".model, th:first-child:not(.rank)", target.closest("tr"));
  const left = pinnedBox(name, target);
  const isAfter = name?.compareDocumentPosition(target) & Node.DOCUMENT_POSITION_FOLLOWING;
  if (left && isAfter && box.left < left.right) scroller.scrollBy(box.left - left.right - MARGIN, 0);
  if (left && !isAfter) scroller.scrollLeft = 0;

  const top = pinnedBox(one("thead", target.closest("table")), target);
  if (top && box.top < top.bottom) {
    const scrolls = getComputedStyle(scroller).overflowY !== "visible";
    (scrolls ? scroller : window).scrollBy(0, box.top - top.bottom - MARGIN);
  }
}

export function bindFocus() {
  document.addEventListener("focusin", ({ target }) => {
    // The browser scrolls first, and takes a covered element for a visible one.
    if (target.matches(".scroll tr :focus-visible")) requestAnimationFrame(() => reveal(target));
  });
}
