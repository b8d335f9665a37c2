"""Tables as Markdown and as LaTeX. Every name and note stays text."""

import math
import re
from collections.abc import Callable, Iterator

from dialmark.reporting.tables import Table

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # or they would be options of the \\ before them
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": "'", "…": r"\dots{}"}
    | {"ε": r"$\varepsilon$", "θ": r"$\theta$", "μ": r"$\mu$", "Ω": r"$\Omega$", "²": "$^2$"}
    | {"°": r"$^\circ$", "–": "--", "−": "$-$", "³": "$^3$", "℃": r"$^\circ$C", "℉": r"$^\circ$F"}
    | {"\u2126": r"$\Omega$", "≤": r"$\leq$", "≥": r"$\geq$"}
)
_MOST_COLUMNS = 12  # of numbers; a wider LaTeX table is set in parts, one below the other


def printable(text: str) -> str:
    """Without line breaks and the codes that would steer a terminal."""
    return _UNPRINTABLE.sub(lambda sign: " " if sign[0].isspace() else "\ufffd", text)


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|$~&]", r"\\\g<0>", printable(text))


def _latex_text(text: str) -> str:
    text = re.sub(r"-(?=-)", "-\0", printable(text)).translate(_LATEX).replace("\0", "{}")
    return re.sub(r"(?<![^ ])-(?=\d)", "$-$", text)


def _sections(table: Table, escape: Callable[[str], str], bold: str) -> Iterator[list[list[str]]]:
    for index, section in enumerate(table.sections):
        yield [
            [
                bold.format(escape(cell)) if not index and (i, j) in table.best else escape(cell)
                for j, cell in enumerate(line)
            ]
            for i, line in enumerate(section)
        ]


def markdown(table: Table) -> str:
    rule = [":--" if column < table.names else "--:" for column in range(len(table.header))]
    lines = [[_markdown_text(title) for title in table.header], rule]
    lines += [line for section in _sections(table, _markdown_text, "**{}**") for line in section]
    blocks = [
        f"### {_markdown_text(table.title)}",
        "\n".join(f"| {' | '.join(line)} |" for line in lines),
        "\n".join(f"- {_markdown_text(note)}" for note in table.notes),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def latex(table: Table) -> str:
    caption = " ".join(map(_latex_text, [f"{table.title}.", *table.notes]))
    names, numbers = range(table.names), range(table.names, len(table.header))
    size = math.ceil(len(numbers) / math.ceil(len(numbers) / _MOST_COLUMNS))
    parts = ([*names, *numbers[first : first + size]] for first in range(0, len(numbers), size))
    lines = [
        r"% Needs \usepackage{booktabs}, and \usepackage{graphicx} to fit the page",
        r"\begin{table*}[t]",
        r"  \providecommand{\resizebox}[3]{#3}",
        r"  \centering\small",
        rf"  \caption{{{caption}}}",
        *(line for columns in parts for line in _tabular(table, columns)),
    ]
    return "\n".join([*lines, r"\end{table*}", ""])


def _tabular(table: Table, columns: list[int]) -> Iterator[str]:
    def row(cells: list[str]) -> str:
        return f"    {' & '.join(cells[column] for column in columns)} \\\\"

    yield r"  \par\medskip\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    yield rf"  \begin{{tabular}}{{{'l' * table.names}{'r' * (len(columns) - table.names)}}}"
    yield r"    \toprule"
    yield row([_latex_text(title) for title in table.header])
    for section in _sections(table, _latex_text, r"\textbf{{{}}}"):
        yield r"    \midrule"
        yield from map(row, section)
    yield r"    \bottomrule"
    yield r"  \end{tabular}}"
