// Sorts and filters the leaderboard tables, which arrive complete from Python.

import { RESULT_FILTERS, isShown, results } from "data";
import { all, one } from "dom";
import { byName } from "format";
import { update, view, watch } from "view";

/** `key` sorts by a column from its smallest value up, `-key` from its largest down. */
function sortRows(table, order) {
  const headers = all("thead th", table);
  const column = headers.findIndex((th) => th.dataset.key === order.replace(/^-/, ""));
  if (column < 0) return sortRows(table, "rank"); // the column is in another set
  const descending = order.startsWith("-");
  for (const th of headers) th.removeAttribute("aria-sort");
  headers[column].setAttribute("aria-sort", descending ? "descending" : "ascending");

  const isText = headers[column].dataset.key === "model";
  const compare = (a, b) => {
    // A result on other samples has no place among the rest, whatever its numbers.
    const [first, second] = [a, b].map((row) => row.classList.contains("apart"));
    if (first || second) return first - second;
    const [x, y] = [a, b].map((row) => row.cells[column].dataset.value);
    if (!x || !y) return !x - !y; // what has no value stays last either way
    return (descending ? -1 : 1) * (isText ? byName(x, y) : x - y);
  };
  const body = table.tBodies[0];
  body.append(...[...body.rows].sort((a, b) => compare(a, b) || a.dataset.place - b.dataset.place));
}

function drawBoard(board, sortKey, columnsKey) {
  const tables = all("table", board);
  const chosen = tables.find((table) => table.dataset.columns === view[columnsKey]) ?? tables[0];
  for (const part of all("[data-columns]", board)) {
    part.hidden = part.dataset.columns !== chosen.dataset.columns;
  }
  const rows = all("tbody tr", chosen);
  for (const row of rows) row.hidden = !isShown(results[row.dataset.result]);
  one(".empty", board).hidden = rows.some(
    (row) => !row.hidden && !results[row.dataset.result].constant,
  );
  sortRows(chosen, view[sortKey] ?? "rank");
}

export function bindTables() {
  for (const board of all("[data-board]")) {
    const keys = [`sort-${board.dataset.board}`, `columns-${board.dataset.board}`];
    for (const th of all("thead th", board)) {
      one("button", th).onclick = () => {
        // The first click puts the best first, and the next reverses that.
        const sorted = th.getAttribute("aria-sort");
        const descending = sorted ? sorted === "ascending" : "descending" in th.dataset;
        update({ [keys[0]]: (descending ? "-" : "") + th.dataset.key });
      };
    }
    watch(
      (key) => keys.includes(key) || RESULT_FILTERS.includes(key),
      () => drawBoard(board, ...keys),
    );
  }
}
