// What Python put in the page, and the part of it that the view asks for.

import { one } from "dom";
import { view } from "view";

/** The JSON that `embedding.pack` left in a script element. */
async function unpack(id) {
  const bytes = Uint8Array.from(atob(one(`#${id}`).textContent), (char) => char.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

export const { results, boards, outcomes, causes } = await unpack("data");

for (const board of boards) {
  for (const row of board.rows) {
    row.conditions = new Map(row.conditions.map(([name, score, n]) => [name, { score, n }]));
    row.severities = new Map(row.severities);
  }
  for (const sample of board.samples) {
    sample.answers = sample.answers.map(
      ([result, repeat, outcome, value, state, error, cause, confidence, written]) => ({
        result,
        repeat,
        outcome,
        value,
        state,
        error,
        cause,
        confidence,
        written,
      }),
    );
  }
}

/** The dataset and kind of instrument that the charts and samples show. */
export const currentBoard = () => boards.find((board) => board.id === view.board) ?? boards[0];

export const RESULT_FILTERS = ["model", "prompt", "where", "training"];

/** Whether the filters above the tables let a result through. */
export function isShown({ model, prompt, hosted, trained, constant }) {
  if (constant) return true; // every score needs it beside it
  const terms = (view.model ?? "")
    .toLowerCase()
    .split(",")
    .map((term) => term.trim())
    .filter(Boolean);
  return (
    (!terms.length || terms.some((term) => model.toLowerCase().includes(term))) &&
    (!view.prompt || view.prompt === prompt) &&
    (!view.where || (view.where === "hosted") === hosted) &&
    (!view.training || (view.training === "trained") === trained)
  );
}

/** A board's rows that pass the filters, best first, each with its result and its look. */
export function shownRows(board) {
  // While the looks go round, a result keeps its own in every view. After that the best get them.
  const few = competitors.length <= LOOKS.length;
  return board.rows
    .map((row) => ({ ...results[row.result], ...row }))
    .filter(isShown)
    .map((row, place) => ({
      ...row,
      ...(LOOKS[few ? competitors.indexOf(row.result) : place] ?? PLAIN),
    }));
}

const competitors = [
  ...new Set(boards.flatMap((board) => board.rows.map((row) => row.result))),
];

// Okabe and Ito's colours and two of Tol's. Colour never tells results apart alone.
const LOOKS = [
  { colour: "#1f7fc4", symbol: "circle" },
  { colour: "#e69f00", symbol: "square" },
  { colour: "#009e73", symbol: "diamond" },
  { colour: "#cc79a7", symbol: "triangle-up" },
  { colour: "#56b4e9", symbol: "square" },
  { colour: "#d55e00", symbol: "triangle-down" },
  { colour: "#7a68c8", symbol: "diamond" },
  { colour: "#999933", symbol: "circle" },
];
export const PLAIN = { colour: "#8f97a1", symbol: "circle", plain: true };

export const photoOf = (sample) => one(`#photo-${sample.number}`)?.textContent;

const BUNDLE = 20; // as in attachments.py

/** The calls behind each of a sample's answers, or null if the page had no room for them. */
export async function repliesOf(sample) {
  const id = `replies-${Math.floor(sample.number / BUNDLE)}`;
  if (!one(`#${id}`)) return null;
  const { prompts, attempts } = await unpack(id);
  return attempts[sample.number % BUNDLE].map(({ error, calls }) => ({
    error,
    calls: calls.map(([prompt, text, stop, tokens, seconds, cost]) => ({
      prompt: prompts[prompt],
      text,
      stop,
      tokens,
      seconds,
      cost,
    })),
  }));
}
