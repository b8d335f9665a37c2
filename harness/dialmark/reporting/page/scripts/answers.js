// The pieces that show a sample and the answers to it, in the gallery and in the dialog.

import { position } from "charts";
import { causes, outcomes, photoOf } from "data";
import { el } from "dom";
import { percent, reading, spaced, swatch } from "format";

export function photo(sample, source = photoOf(sample)) {
  return source && el("img", { src: source, alt: `Photo of sample ${sample.id}` });
}

export function labelText({ state, value, intervals, unit }) {
  if (state !== null) return state;
  const accepted = intervals.map(([low, high]) => `${reading(low)} to ${reading(high, unit)}`);
  return accepted.join(" or ") || reading(value, unit);
}

export const answerText = ({ state, value, written }, { unit }) =>
  state ?? (value === null ? (written ?? "–") : reading(value, unit));

export function outcomeTag({ outcome }) {
  const tone = { right: "good", error: "" }[outcome] ?? "bad";
  return el(
    "span",
    { class: `tag ${tone}`, "data-tip": outcomes[outcome].meaning },
    outcomes[outcome].label,
  );
}

export function causeTag({ cause }, tone = "") {
  return (
    cause !== null &&
    cause !== "unexplained" &&
    el("span", { class: `tag ${tone}` }, causes[cause].label)
  );
}

export function conditionsText({ conditions, severity }) {
  const named = conditions.filter((name) => name !== "(none)").map(spaced);
  return [...named, ...(severity && severity !== "0" ? [`severity ${severity}`] : [])].join(", ");
}

const truths = ({ value, intervals }) => (intervals.length ? intervals.flat() : [value]);

/** A sample without a range gets a scale that holds its label and all of its answers. */
function scaleEnds(sample) {
  if (sample.range) return sample.range;
  const readings = sample.answers.map((answer) => answer.value).filter((value) => value !== null);
  const values = [...truths(sample), ...readings];
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return low < high ? [low, high] : [low - 1, high + 1];
}

function mark(answer, sample, row, style) {
  const tip = `${row.label}: ${answerText(answer, sample)}`;
  return el(
    "span",
    { class: row.plain ? "mark plain" : "mark", style, "data-tip": tip },
    swatch(row),
  );
}

function readingScale(sample, answers, rows, withEnds) {
  const ends = scaleEnds(sample);
  const left = (value) => `left: ${percent(position(value, ends, 0.04))}`;
  const marks = answers
    .filter((answer) => answer.value !== null)
    .map((answer) => mark(answer, sample, rows.get(answer.result), left(answer.value)));
  return el(
    "div",
    { class: "scale" },
    el(
      "div",
      { class: "track" },
      truths(sample).map((value) => el("i", { class: "truth", style: left(value) })),
      marks.reverse(),
    ),
    withEnds &&
      el(
        "div",
        { class: "ends" },
        ends.map((end) => el("span", {}, reading(end))),
      ),
  );
}

function stateScale(sample, answers, rows) {
  const stop = (state) => {
    const marks = answers
      .filter((answer) => answer.state?.toLowerCase() === state.toLowerCase())
      .map((answer) => mark(answer, sample, rows.get(answer.result)));
    return el(
      "div",
      { class: state === sample.state ? "true" : "" },
      el("div", {}, marks),
      el("span", {}, state),
    );
  };
  return el("div", { class: "states" }, sample.states.map(stop));
}

/** The label and the given answers on one small scale. `rows` maps a result to its row. */
export function scale(sample, answers, rows, { withEnds = true } = {}) {
  return (sample.state === null ? readingScale : stateScale)(sample, answers, rows, withEnds);
}
