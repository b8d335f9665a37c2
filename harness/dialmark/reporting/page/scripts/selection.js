// Which samples the view asks for, and in what order.

import { byName } from "format";
import { view } from "view";

// Two readings further apart than this share of the span disagree.
const APART = 0.05 + 1e-6; // errors arrive rounded

export const isValid = ({ outcome }) => outcome === "right" || outcome === "wrong";
const sameName = (a, b) => a?.toLowerCase() === b.toLowerCase();

function inBand(confidence, band) {
  const [low, high] = band.split("-").map(Number);
  return confidence !== null && confidence >= low && (confidence < high || high === 1);
}

function hasStatus(answer, status) {
  const replied = answer.outcome !== "error";
  if (status === "replied") return replied;
  if (status === "failed") return replied && answer.outcome !== "right";
  if (status === "invalid") return replied && !isValid(answer);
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

/** Whether a reply names a state or a reading, even one that is off the scale. */
export const saysSomething = ({ state, value, written }) => (state ?? value ?? written) !== null;

function disagree(a, b) {
  if (a.outcome === "error" || b.outcome === "error") return false;
  if (a.outcome === "right" || b.outcome === "right") return a.outcome !== b.outcome;
  if (a.error !== null && b.error !== null) return Math.abs(a.error - b.error) > APART;
  if (a.value !== null && b.value !== null)
    return Math.abs(a.value - b.value) > APART * Math.max(Math.abs(a.value), Math.abs(b.value));
  return (a.state ?? a.value ?? a.written) !== (b.state ?? b.value ?? b.written);
}

/** For ordering only: an invalid reply is as bad as a reading a whole span off. */
function badness(answers) {
  const sizes = answers
    .filter((answer) => answer.outcome !== "error")
    .map((answer) => Math.abs(answer.error ?? (answer.outcome === "right" ? 0 : 1)));
  return sizes.reduce((a, b) => a + b, 0) / (sizes.length || 1);
}

const ORDERS = new Map([
  ["largest", (a, b) => b.badness - a.badness],
  ["smallest", (a, b) => a.badness - b.badness],
  ["id", (a, b) => byName(a.sample.id, b.sample.id)],
]);

/**
 * The matching samples, each with those of its answers that matched. Under "Disagrees with",
 * `opposed` is the other result's answer that the first of those disagrees with.
 */
export function selectSamples(board, rows) {
  const rival = rows.find((row) => row.label === view.versus);
  const chosen = rows.filter((row) => row !== rival && (!view.result || row.label === view.result));
  const wanted = new Set(chosen.map((row) => row.result));

  const matches = board.samples.filter(sampleMatches).flatMap((sample) => {
    const opposing = (answer) =>
      sample.answers.find((other) => other.result === rival?.result && disagree(answer, other));
    const answers = sample.answers.filter(
      (answer) =>
        wanted.has(answer.result) && answerMatches(answer) && (!view.versus || opposing(answer)),
    );
    if (!answers.length) return [];
    return [{ sample, answers, opposed: opposing(answers[0]), badness: badness(answers) }];
  });
  return ORDERS.has(view.order) ? matches.sort(ORDERS.get(view.order)) : matches;
}
