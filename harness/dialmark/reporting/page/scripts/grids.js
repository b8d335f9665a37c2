// The figures that are tables, so that each cell is a link which the keyboard reaches.
// Each returns false when it has nothing to show.

import { focused, samplesLink, scoredLink } from "charts";
import { causes, outcomes } from "data";
import { el, fill, one } from "dom";
import { count, percent, points, resultName, spaced } from "format";

const header = (text, meaning) =>
  el(
    "th",
    { scope: "col" },
    meaning ? el("span", { "data-tip": meaning, tabindex: 0 }, text) : text,
  );

function drawGrid(figure, headers, lines) {
  const body = lines.map(([name, ...cells]) =>
    el("tr", {}, el("th", { scope: "row" }, name), cells),
  );
  fill(one("table", figure), el("thead", {}, el("tr", {}, headers)), el("tbody", {}, body));
}

const heatCell = (tone, heat, href, ...content) =>
  el(
    "td",
    { class: `heat ${tone}`, style: `--heat: ${percent(heat, 0)}` },
    el("a", { href }, content),
  );

const blankCell = () => el("td", { class: "blank" }, "·");

const rowName = (row) => [
  resultName(row.result),
  !row.comparable && [" ", el("span", { class: "tag bad" }, row.partial ? "partial" : "incomplete")],
];

export function conditions(figure, board, rows) {
  const names = [...new Set(rows.flatMap((row) => [...row.conditions.keys()]))];
  if (names.length < 2) return false;
  names.sort((a, b) => (b === "normal") - (a === "normal")); // the others are read against it
  const scores = rows
    .filter((row) => row.comparable)
    .flatMap((row) => [...row.conditions.values()].map(({ score }) => score));
  const top = scores.reduce((a, b) => Math.max(a, b), 0.1);
  const cell = (row, condition) => {
    if (!row.conditions.has(condition)) return blankCell();
    const { score, n } = row.conditions.get(condition);
    // A row with other samples gets no colour, and the best result's score on those samples.
    const best = row.bestOnItsSamples.get(condition);
    return heatCell(
      row.comparable ? "good" : "apart",
      row.comparable ? score / top : 0,
      scoredLink(board, row, { condition }),
      percent(score, 0),
      el("small", {}, `of ${n.toLocaleString("en")}`),
      best !== undefined &&
        el(
          "small",
          { "data-tip": "The best result's score on the same samples." },
          `best: ${percent(best, 0)}`,
        ),
    );
  };
  drawGrid(
    figure,
    [header("Result"), names.map((name) => header(spaced(name)))],
    rows.map((row) => [rowName(row), names.map((name) => cell(row, name))]),
  );
}

export function failures(figure, board, rows) {
  const columns = (field, filter, terms) =>
    Object.entries(terms)
      .filter(
        ([key]) => !["right", "wrong"].includes(key) && rows.some((row) => row[field][key]),
      )
      .map(([key, term]) => ({ field, filter, key, ...term }));
  const groups = [
    ["No valid answer", columns("outcomes", "status", outcomes)],
    ["Wrong, by likely cause", columns("causes", "cause", causes)],
  ].filter(([, group]) => group.length);
  const shown = groups.flatMap(([, group]) => group);
  if (!shown.length && !rows.some((row) => row.failures)) return false;

  const cell = (row, n, filters) => {
    if (!n) return blankCell();
    const link = samplesLink(board, row, filters);
    // The root keeps a rare cause visible beside a common one.
    const [tone, heat] = row.comparable ? ["bad", Math.sqrt(n / row.samples)] : ["apart", 0];
    return heatCell(tone, heat, link, n.toLocaleString("en"));
  };
  drawGrid(
    figure,
    [
      header("Result"),
      header("Samples"),
      header("Failed", "Samples with a wrong or an invalid answer."),
      shown.map(({ label, meaning }) => header(label, meaning)),
    ],
    rows.map((row) => [
      rowName(row),
      el("td", { class: "muted" }, row.samples.toLocaleString("en")),
      cell(row, row.failures, { status: "failed" }),
      shown.map(({ field, filter, key }) => cell(row, row[field][key], { [filter]: key })),
    ]),
  );
  const titles = groups.map(([title, group]) =>
    el("th", { colspan: group.length, class: "group" }, title),
  );
  one("thead", figure).prepend(el("tr", {}, el("td", { colspan: 3 }), titles));
}

export function confusion(figure, board, rows) {
  if (board.kind !== "discrete") return false;
  const row = focused(figure, rows);
  const { labels, answers, counts } = row.confusion;
  const line = (label, cells) => {
    const total = cells.reduce((a, b) => a + b, 0);
    return cells.map((n, column) => {
      if (!n) return blankCell();
      const answer = answers[column];
      const filters = answer === null ? { label, status: "invalid" } : { label, answer };
      const link = samplesLink(board, row, filters);
      return heatCell(answer === label ? "good" : "bad", n / total, link, n.toLocaleString("en"));
    });
  };
  drawGrid(
    figure,
    [header("Label ↓  Answer →"), answers.map((answer) => header(answer ?? "invalid"))],
    labels.map((label, index) => [label, line(label, counts[index])]),
  );
}

export function prompts(figure, board, rows) {
  const byResult = new Map(rows.map((row) => [row.result, row]));
  const pairs = board.pairs.filter(({ htp, cot }) => byResult.has(htp) && byResult.has(cot));
  if (!pairs.length) return false;
  const reach =
    1.1 *
    Math.max(0.02, ...pairs.flatMap((pair) => (pair.interval ?? [pair.difference]).map(Math.abs)));
  const at = (difference) => percent(0.5 + difference / reach / 2);

  const line = ({ name, htp, cot, shared, scores, difference, interval, p, clear }) => {
    const [low, high] = interval ?? [difference, difference];
    const sides = [htp, cot].map((index) => byResult.get(index));
    const bar = el(
      "a",
      {
        class: `difference ${clear ? "clear" : ""}`,
        href: samplesLink(board, sides[0], { versus: sides[1].label }),
        style: `--value: ${at(difference)}; --low: ${at(low)}; --high: ${at(high)}`,
        "aria-label": `Samples on which the two prompts of ${name} disagree`,
      },
      el("i", { class: "whisker" }),
      el("i", { class: "dot" }),
    );
    return [
      [name, el("small", { class: "muted" }, ` ${count(shared, "sample")}`)],
      el("td", { class: "wide" }, bar),
      el(
        "td",
        {},
        points(difference),
        interval && el("small", {}, `${points(low)} to ${points(high)}`),
      ),
      el("td", { class: clear ? "" : "muted" }, p),
      sides.map((side, index) =>
        el("td", {}, el("a", { href: samplesLink(board, side) }, percent(scores[index]))),
      ),
    ];
  };
  const headers = [
    header("Model"),
    header("← CoT · HTP →"),
    header("Difference", "HTP minus CoT in percentage points, with its 95% interval."),
    header("p", "From a paired permutation test. Below 0.05, chance is an unlikely explanation."),
    header("HTP", "One structured call."),
    header("CoT", "Three calls in a chain."),
  ];
  drawGrid(figure, headers, pairs.map(line));
}
