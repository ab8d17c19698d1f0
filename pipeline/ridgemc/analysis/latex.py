"""A report's tables as LaTeX, in ASCII, so that every engine reads them."""

import re
import unicodedata
from collections.abc import Mapping

from ridgemc.analysis.report import Report
from ridgemc.analysis.tables import Table, alerts, main_tables
from ridgemc.analysis.words import Words

_SIGNS = {each: f"\\{each}" for each in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    "‖": r"$\|$",
    "²": "$^2$",
    "−": "$-$",
    "×": r"$\times$",
    "ß": r"\ss{}",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
_GREEK = dict.fromkeys("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ")
_NUMBER = re.compile(r"(?<![\w.])(-?\d[\d.]*)(?:e([+-]\d+))?")


def as_latex(reports: Mapping[str, Report], labels: Mapping[str, str]) -> str:
    words, lines = Words(labels), [r"% These tables need \usepackage{booktabs,graphicx}."]
    for name, report in reports.items():
        titles = {metric: kind.title for metric, kind in report.curves.kinds.items()}
        store = [f"From {words.value(name)}."] * (len(reports) > 1)
        state = [f"The study is {report.completeness}."] * bool(report.completeness)
        for table in main_tables(report):
            lines += ["", *_float(table, store + state + alerts(report), words, titles)]
    words.check_all_used()
    return "\n".join([*lines, ""])


def _float(table: Table, notes: list[str], words: Words, titles: Mapping[str, str]) -> list[str]:
    count, has_notes = table.labels, any(row[-1] for row in table.rows)

    def in_words(text: str) -> str:
        return re.sub(r"\w+", lambda word: (word[0] in titles and metric(word[0])) or word[0], text)

    def metric(name: str) -> str:
        return words.given(name) or titles[name]

    def line(names: list[str], others: list[str]) -> str:
        cells = [
            *map(_text, names),
            *(_numbers(_text(each)) for each in others[: None if has_notes else -1]),
        ]
        return " & ".join(f"{{{cell}}}" for cell in cells) + r" \\"  # a bare [ would be an option

    def name(header: str, cell: str) -> str:
        return metric(cell) if header == "metric" else words.value(cell)

    remarks = [each[0].upper() + each[1:] for each in map(in_words, table.remarks)]
    caption = " ".join([f"{in_words(table.title)}.", *remarks, *notes])
    kinds = "l" * count + "r" * (len(table.header) - count - 1) + "l" * has_notes
    return [
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{_text(caption)}}}",
        r"\smallskip\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{kinds}}}",
        r"\toprule",
        line(list(map(words.key, table.header[:count])), table.header[count:]),
        r"\midrule",
        *(line(list(map(name, table.header, row[:count])), row[count:]) for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]


def _numbers(text: str) -> str:
    def typeset(number: re.Match[str]) -> str:
        power = rf"\times10^{{{int(number[2])}}}" if number[2] else ""
        return f"${number[1]}{power}$" if power or number[1][0] == "-" else number[0]

    return _NUMBER.sub(typeset, text)


def _text(text: str) -> str:
    return re.sub(r"([-'])(?=\1)", r"\1{}", "".join(map(_character, text)))  # no ligatures


def _character(character: str) -> str:
    if character in _SIGNS or (character.isascii() and character.isprintable()):
        return _SIGNS.get(character, character)
    if character in _GREEK:
        letter = unicodedata.name(character).split()[-1].replace("LAMDA", "LAMBDA")
        return f"$\\{letter.title() if character.isupper() else letter.lower()}$"
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    return f"U+{ord(character):04X}"
