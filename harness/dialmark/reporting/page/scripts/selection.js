// Which samples the view asks for, and in what order.

import { byName } from "format";
import { view } from "view";

// Two readings further apart than this share of the span disagree.
const APART = 0.05;

export const isValid = ({ outcome }) => outcome === "right" || outcome === "wrong";
const sameName = (a, b) => a?.toLowerCase() === b.toLowerCase();

function inBand(confidence, band) {
  const [low, high] = band.split("-").map(Number);
  return confidence !== null && confidence >= low && (confidence < high || high === 1);
}

function hasStatus(answer, status) {
  if (status === "invalid") return !isValid(answer) && answer.outcome !== "error";
  return answer.outcome === status;
}

const answerMatches = (answer) =>
  (!view.status || hasStatus(answer, view.status)) &&
  (!view.cause || answer.cause === view.cause) &&
  (!view.answer || sameName(answer.state, view.answer)) &&
  (!view.confidence || inBand(answer.confidence, view.confidence));

const sampleMatches = (sample) =>
  (!view.condition || sample.conditions.includes(view.condition)) &&
  (!view.severity || sample.severity === view.severity) &&
  (!view.label || sameName(sample.state, view.label)) &&
  (!view.recheck || sample.recheck !== null) &&
  (!view.search || sample.id.toLowerCase().includes(view.search.toLowerCase()));

function disagree(a, b, { range }) {
  if (a.outcome === "error" || b.outcome === "error") return false;
  if ((a.outcome === "right") !== (b.outcome === "right")) return true;
  if (a.outcome !== "wrong" || b.outcome !== "wrong") return false;
  if (a.state !== null) return a.state !== b.state;
  return Math.abs(a.value - b.value) > APART * Math.abs(range ? range[1] - range[0] : a.value);
}

/** For ordering only: an invalid reply is as bad as a reading a whole span off. */
function badness(answers) {
  const sizes = answers
    .filter((answer) => answer.outcome !== "error")
    .map((answer) => answer.error ?? (answer.outcome === "right" ? 0 : 1));
  return sizes.reduce((a, b) => a + b, 0) / (sizes.length || 1);
}

const ORDERS = new Map([
  ["largest", (a, b) => b.badness - a.badness],
  ["smallest", (a, b) => a.badness - b.badness],
  ["id", (a, b) => byName(a.sample.id, b.sample.id)],
]);

/** The matching samples, each with those of its answers that matched. */
export function selectSamples(board, rows) {
  const chosen = rows.find((row) => row.label === view.result);
  const rival = rows.find((row) => row.label === view.versus);
  const wanted = new Set((chosen ? [chosen] : rows).map((row) => row.result));

  const matches = board.samples.filter(sampleMatches).flatMap((sample) => {
    const rivals = sample.answers.filter((answer) => answer.result === rival?.result);
    const differs = (answer) =>
      rivals.some((other) => other.repeat === answer.repeat && disagree(answer, other, sample));
    const answers = sample.answers.filter(
      (answer) => wanted.has(answer.result) && answerMatches(answer) && (!rival || differs(answer)),
    );
    return answers.length ? [{ sample, answers, badness: badness(answers) }] : [];
  });
  return ORDERS.has(view.order) ? matches.sort(ORDERS.get(view.order)) : matches;
}
