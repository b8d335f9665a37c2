// Accuracy against cost and against latency. Each returns false when it has nothing to show.

import { samplesLink } from "charts";
import { el } from "dom";
import { dollars, percent, seconds } from "format";
import { DASHED, axis, legend, plot, shareAxis, trace } from "plot";

/** The rows that no other beats on both axes, from left to right. */
function frontier(rows, key) {
  const leaders = [];
  for (const row of rows.toSorted((a, b) => a[key] - b[key] || b.score - a.score)) {
    if (row.ranked && row.score > (leaders.at(-1)?.score ?? 0)) leaders.push(row);
  }
  return leaders;
}

/** Ticks for a logarithmic axis between two powers of ten. plotly.js drops the unit from its own. */
function roundNumbers(left, right) {
  const steps = right - left > 2.4 ? [1] : [1, 2, 5];
  const powers = Array.from(
    { length: Math.ceil(right - left) + 1 },
    (_, n) => Math.floor(left) + n,
  );
  return powers.flatMap((power) => steps.map((step) => step * 10 ** power));
}

function tradeOff(figure, board, rows, key, title, format) {
  const known = rows.filter((row) => row[key] !== null && row.score !== null);
  if (!known.length) return false;
  // A logarithmic axis has no zero, so zero gets a place of its own at the left.
  const amounts = known.map((row) => row[key]).filter((amount) => amount > 0);
  const least = amounts.length ? Math.min(...amounts) : Infinity;
  const zero = amounts.length ? least / 5 : 1;
  const at = (row) => row[key] || zero;
  const leaders = frontier(known, key);
  const marks = known.toReversed().map((row) => {
    const hover = [
      row.label,
      `${board.metric} ${percent(row.score)}`,
      `${title} ${format(row[key])}`,
    ];
    const { colour, symbol, score, interval } = row;
    const [low, high] = interval ?? [score, score];
    return trace([{ x: at(row), y: score, hover, link: samplesLink(board, row) }], {
      mode: "markers",
      marker: {
        color: colour,
        size: row.plain ? 7 : 11,
        symbol: row.ranked ? symbol : `${symbol}-open`,
      },
      error_y: {
        array: [high - score],
        arrayminus: [score - low],
        color: `${colour}70`,
        width: 0,
        thickness: 1.5,
      },
    });
  });

  const places = known.map((row) => Math.log10(at(row)));
  const [left, right] = [Math.min(...places) - 0.3, Math.max(...places) + 0.3];
  const corners = leaders.map((row) => ({ x: at(row), y: row.score }));
  if (leaders.length) corners.push({ x: 10 ** right, y: leaders.at(-1).score });
  const edge = trace(corners, { mode: "lines", line: { ...DASHED, shape: "hv" } });
  const hasZero = amounts.length < known.length;
  const ticks = roundNumbers(left, right).filter((tick) => !hasZero || tick > least / 2);
  const layout = {
    xaxis: axis(title, {
      type: "log",
      range: [left, right],
      tickvals: hasZero ? [zero, ...ticks] : ticks,
      ticktext: (hasZero ? [0, ...ticks] : ticks).map(format),
    }),
    yaxis: shareAxis(
      board.metric,
      known.map((row) => row.interval?.[1] ?? row.score),
    ),
  };
  // Grey points on the frontier matter too much to go unnamed.
  const named = leaders.some((row) => row.plain)
    ? `: ${leaders.map((row) => row.label).join(" → ")}`
    : "";
  const hollow = known.some((row) => !row.ranked) && el("li", {}, "hollow: unranked");
  plot(figure, [edge, ...marks], layout, [
    legend(known, leaders.length && `frontier${named}`),
    hollow,
  ]);
}

export const cost = (figure, board, rows) =>
  rows.some((row) => row.priced) &&
  tradeOff(figure, board, rows, "cost", "Cost per 1,000 readings", dollars);
export const latency = (...given) => tradeOff(...given, "latency", "Time per reading", seconds);
