// The page's way of calling plotly.js: late, in the page's style, and with names kept as text.

import { PLAIN } from "data";
import { el, fill, one } from "dom";
import { swatch } from "format";
import { follow } from "view";

// One grey for both themes; charts.css colours the text.
const RULE = "rgba(140, 148, 158, 0.2)";
export const DASHED = { color: PLAIN.colour, width: 1.25, dash: "4px,4px" };

/** plotly.js reads tags and entities in its labels. */
export const asText = (text) =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

export const axis = (title, options) => ({
  title: { text: asText(title), standoff: 10, font: { size: 12 } },
  gridcolor: RULE,
  zeroline: false,
  fixedrange: true,
  automargin: true,
  ticklabelstandoff: 6,
  ...options,
});

export const SHARE = { tickformat: "~%", nticks: 6 };

/** From zero to a little above the largest share, which may itself be zero. */
export function shareAxis(title, shares) {
  const top = Math.min(1, Math.max(0.1, ...shares));
  return axis(title, { ...SHARE, range: [-0.03 * top, 1.08 * top] });
}

/** A trace through `{x, y, hover, link}` points; `hover` is a list of lines. */
export const trace = (points, style) => ({
  type: "scatter",
  x: points.map((point) => point.x),
  y: points.map((point) => point.y),
  hovertext: points.map((point) => (point.hover ?? []).map(asText).join("<br>")),
  customdata: points.map((point) => point.link ?? ""),
  hoverinfo: points[0]?.hover ? "text" : "skip",
  cliponaxis: false,
  ...style,
});

export function legend(rows, ...others) {
  const plain = rows.filter((row) => row.plain).length;
  return [
    rows
      .filter((row) => !row.plain)
      .map((row) => el("li", {}, swatch(row), row.label)),
    plain > 0 && el("li", {}, swatch(PLAIN), `${plain} more`),
    others.filter(Boolean).map((text) => el("li", {}, el("i", { class: "dash" }), text)),
  ];
}

function draw(canvas, traces, layout) {
  // Running the library takes longer than all the rest, so the tables don't wait for it.
  if (!window.Plotly) document.head.append(el("script", {}, one("#plotly").textContent));
  const isNew = !canvas.data;
  const font = { family: getComputedStyle(canvas).fontFamily, size: 12 };
  const common = {
    font,
    width: canvas.clientWidth,
    height: canvas.clientHeight,
    margin: { l: 8, r: 16, t: 8, b: 8 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    showlegend: false,
    hovermode: "closest",
    dragmode: false,
    hoverlabel: {
      align: "left",
      bgcolor: "#191d23",
      bordercolor: "#626b77",
      font: { ...font, color: "#fff" },
    },
  };
  Plotly.react(canvas, traces, { ...common, ...layout }, { displayModeBar: false });
  if (isNew)
    canvas.on("plotly_click", ({ points }) => points[0].customdata && follow(points[0].customdata));
}

// Charts are drawn one at a time after a pause, so that they never hold up the user's typing.
const PAUSE_MS = 150;
const charts = new Map();
const stale = new Set();
let timer;

function drawNext() {
  const [canvas] = stale;
  stale.delete(canvas);
  if (canvas.clientWidth) draw(canvas, ...charts.get(canvas));
  if (stale.size) timer = setTimeout(drawNext);
}

function drawSoon(canvas) {
  stale.add(canvas);
  clearTimeout(timer);
  timer = setTimeout(drawNext, PAUSE_MS);
}

// A chart's width follows the window, and also which of its neighbours are shown.
const resized = new ResizeObserver((changes) => changes.forEach(({ target }) => drawSoon(target)));

export function plot(figure, traces, layout, legendItems) {
  fill(one(".legend", figure), legendItems);
  const canvas = one(".plot", figure);
  charts.set(canvas, [traces, layout]);
  resized.observe(canvas);
  drawSoon(canvas);
}
