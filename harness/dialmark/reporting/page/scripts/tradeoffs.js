// Accuracy against cost and against latency. Each returns false when it has nothing to show.

import { samplesLink } from "charts";
import { el } from "dom";
import { dollars, percent, seconds } from "format";
import { DASHED, axis, legend, plot, shareAxis, trace } from "plot";

/** The entries that no other beats on both axes, from left to right. */
function frontier(entries, key) {
  const leaders = [];
  for (const entry of entries.toSorted((a, b) => a[key] - b[key] || b.score - a.score)) {
    if (entry.ranked && entry.score > (leaders.at(-1)?.score ?? 0)) leaders.push(entry);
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

function tradeOff(figure, board, entries, key, title, format) {
  const known = entries.filter((entry) => entry[key] > 0 && entry.score !== null);
  if (!known.length) return false;
  const leaders = frontier(known, key);
  const marks = known.toReversed().map((entry) => {
    const hover = [
      entry.label,
      `${board.metric} ${percent(entry.score)}`,
      `${title} ${format(entry[key])}`,
    ];
    const { colour, symbol, score, interval } = entry;
    const [low, high] = interval ?? [score, score];
    return trace([{ x: entry[key], y: score, hover, link: samplesLink(board, entry) }], {
      mode: "markers",
      marker: {
        color: colour,
        size: entry.plain ? 7 : 11,
        symbol: entry.ranked ? symbol : `${symbol}-open`,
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

  const places = known.map((entry) => Math.log10(entry[key]));
  const [left, right] = [Math.min(...places) - 0.3, Math.max(...places) + 0.3];
  const corners = leaders.map((entry) => ({ x: entry[key], y: entry.score }));
  if (leaders.length) corners.push({ x: 10 ** right, y: leaders.at(-1).score });
  const edge = trace(corners, { mode: "lines", line: { ...DASHED, shape: "hv" } });
  const ticks = roundNumbers(left, right);
  const layout = {
    xaxis: axis(title, {
      type: "log",
      range: [left, right],
      tickvals: ticks,
      ticktext: ticks.map(format),
    }),
    yaxis: shareAxis(
      board.metric,
      known.map((entry) => entry.interval?.[1] ?? entry.score),
    ),
  };
  // Grey points on the frontier matter too much to go unnamed.
  const named = leaders.some((entry) => entry.plain)
    ? `: ${leaders.map((entry) => entry.label).join(" → ")}`
    : "";
  const hollow = known.some((entry) => !entry.ranked) && el("li", {}, "hollow: unranked");
  plot(figure, [edge, ...marks], layout, [
    legend(known, leaders.length && `frontier${named}`),
    hollow,
  ]);
}

export const cost = (...given) => tradeOff(...given, "cost", "Cost per 1,000 readings", dollars);
export const latency = (...given) => tradeOff(...given, "latency", "Time per reading", seconds);
