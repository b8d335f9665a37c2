// One tooltip for everything that explains itself in `data-tip`, by pointer or by keyboard.

import { one } from "dom";

const MARGIN = 8;

export function bindTips() {
  const tip = one("#tip");
  let owner = null;

  function place() {
    if (!owner) return;
    const anchor = owner.getBoundingClientRect();
    const { width, height } = tip.getBoundingClientRect();
    const centred = anchor.left + (anchor.width - width) / 2;
    const fitsBelow = anchor.bottom + height + MARGIN < innerHeight;
    tip.style.left = `${Math.max(MARGIN, Math.min(centred, innerWidth - width - MARGIN))}px`;
    tip.style.top = `${fitsBelow ? anchor.bottom + MARGIN : anchor.top - height - MARGIN}px`;
  }

  function show(element) {
    owner?.removeAttribute("aria-describedby");
    tip.hidePopover();
    owner = element;
    if (!owner) return;
    owner.setAttribute("aria-describedby", tip.id);
    tip.textContent = owner.dataset.tip;
    tip.showPopover();
    place();
  }

  for (const type of ["mouseover", "focusin"]) {
    document.addEventListener(type, ({ target }) => show(target.closest("[data-tip]")));
  }
  document.addEventListener("keydown", ({ key }) => key === "Escape" && show(null));
  document.addEventListener("scroll", place, true);
  addEventListener("popstate", () => show(null));
}
