// Draws each figure for the current view, and leaves out those with nothing to show.

import * as charts from "charts";
import { RESULT_FILTERS, currentBoard, shownRows } from "data";
import { all, one } from "dom";
import { count } from "format";
import * as grids from "grids";
import * as tradeoffs from "tradeoffs";
import { watch } from "view";

const FIGURES = { ...charts, ...grids, ...tradeoffs };

function drawFigures() {
  const board = currentBoard();
  const rows = shownRows(board);
  const hidden = board.rows.length - rows.length;
  one("#charts-note").textContent =
    `The score is ${board.metric}. A click on a point or a cell shows the samples behind it.` +
    (hidden ? ` The leaderboard's filters hide ${count(hidden, "result")}.` : "");

  const figures = all("[data-figure]");
  for (const figure of figures) {
    figure.hidden =
      !rows.length || FIGURES[figure.dataset.figure](figure, board, rows) === false;
  }
  const needs = figures
    .filter((figure) => figure.hidden && figure.dataset.needs)
    .map((figure) => figure.dataset.needs);
  const more = needs.length
    ? `More charts appear with ${new Intl.ListFormat("en").format(needs)}.`
    : "";
  one("#undrawn").textContent = !rows.length
    ? "No result matches the filters."
    : `${board.cut} ${more}`.trim();
}

export function bindFigures() {
  const keys = [...RESULT_FILTERS, "board", "focus", "disturbance"];
  watch((key) => keys.includes(key), drawFigures);
}
