// Numbers and names as the page prints them.

import { results } from "data";
import { el } from "dom";

const significant = (value, digits) =>
  value.toLocaleString("en", { maximumSignificantDigits: digits }).replace("-", "−");

export const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const dollars = (amount) =>
  `$${amount >= 0.1 && amount < 1 ? amount.toFixed(2) : significant(amount, 3)}`;
export const seconds = (time) => `${significant(time, 3)} s`;
export const spaced = (name) => name.replaceAll("_", " ");
export const byName = new Intl.Collator("en", { numeric: true }).compare;
export const points = (share) => `${share < 0 ? "−" : "+"}${Math.abs(100 * share).toFixed(1)}`;

export function reading(value, unit) {
  const number = Math.abs(value) < 1e12 ? significant(value, 6) : value.toExponential(2);
  return unit ? `${number} ${unit}` : number;
}

export const swatch = ({ colour, symbol }) =>
  el("i", { class: `swatch ${symbol}`, style: `background: ${colour}` });

/** A result's model, and what tells it from that model's other results. */
export function resultName(index) {
  const { model, variant } = results[index];
  return el(
    "span",
    { class: "name" },
    model,
    " ",
    variant && el("span", { class: "muted" }, variant),
  );
}
