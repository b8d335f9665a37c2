// Light or dark: the system's choice until the user makes another.

import { one } from "dom";
import { update, view, watch } from "view";

export function bindTheme() {
  const current = () =>
    view.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  one("#theme").onclick = () => update({ theme: current() === "dark" ? "light" : "dark" });
  watch(
    (key) => key === "theme",
    () => (document.documentElement.dataset.theme = view.theme ?? ""),
  );
}
