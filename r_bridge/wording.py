"""Python's messages in R's words. Whatever a message quotes is the user's, and stays as it is."""

import re
from collections.abc import Callable

# As repr() writes text. An apostrophe opens nothing.
_QUOTED = re.compile(r"""(?<![\w)\]])(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")

_NAMES = {
    "X": "x",
    "Y": "y",
    "X_val": "x_val",
    "sample_weight": "weights",
    "id_column": "id",
    "cv": "nfolds",
    "None": "NULL",
    "NaN": "NA",
    "nan": "NA",
    "True": "TRUE",
    "False": "FALSE",
    "dict": "named list",
    "dicts": "named lists",
    "MultiDISCOM": "multidiscom()",
    "MultiDISCOMCV": "cv.multidiscom()",
    "Survival": "time_to_event",
    "Censored": "censored()",
    "Count": "event_count()",
    "predict_incidence": "predict(type='incidence')",
    "predict_probabilities": "predict(type='probabilities')",
    "predict_terms()": "predict(type='terms')",
    "plot.curves()": "plot(fit, 'curves')",
    "multidiscom.plot.curves": "plot(fit, 'curves')",
    "multidiscom.infer": "infer()",
    "study.compare": "compare()",
}
# A name is a word of its own, and no part of a term such as log(X) or X[b].
_WORD = (
    r"(?:^|(?<=[^-+*/^] |\w=| \())"
    f"({'|'.join(map(re.escape, _NAMES))})"
    r"(?=[.,:;)]*(?:$| (?!of its|[-+*/^]))|=|'s|\(event)"
)

# In order: remedies that differ in R, then names, then syntax.
_RULES: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"^(Column (\S+) holds (.+?), .* Pass) --missing .*": r"\1 missing={\2: \3}.",
    "pass --categorical; if not, --numeric": "use haven::as_factor(); if not, haven::zap_labels()",
    r"(factor, )declare it categorical": r"\1convert it with factor()",
    "declare (it|the column) categorical": r"make \1 a factor",
    r"ordered categorical( \(in R, an ordered factor\))?": "ordered factor",
    "make it the index": "name it with id=",
    r"Make the id (the|each table's) index \(set_index\)(; in polars.*column)?": "Name it with id=",
    "data frame or series indexed by subject id": "data frame with the ids as row names",
    r"index (the rows|Y) by subject and visit": "reshape with to_wide()",
    "(no|same) index": r"\1 row names",
    r", as reset_index\(drop=True\) does": "",
    r"(positions|modalities from) 0 to (\d+)": lambda m: f"{m[1]} 1 to {int(m[2]) + 1}",
    r"shape \(.*?\)(.*) entry of coef_ \((\d+), (\d+)\)": r"the wrong size\1 slope (\3 by \2)",
    "Every sample_weight": "Every weight",
    "a fitted MultiDISCOM": "a fit from MultiDISCOM",
    r"\bfamilies(?==| names |, )": "family",
    r"\bfolds=": "foldid=",
    _WORD: lambda m: _NAMES[m[1]],
    r"(?<=[ =])\[\]": "numeric()",
    r"(?<=[ =])\[(?!0, 1[\])])([^][]*)\]": r"c(\1)",
    r"(?<=weights=)\(": "c(",
    r"\{(\S+: [^{}]*)\}": lambda m: f"list({m[1].replace(': ', '=')})",
    r"\b(\w+)=(?=[.,;]?(?: |$))": r"`\1`",
    r"(?<=[\w\0])=(?!=)": " = ",
}

# All the Python that a report holds. Its tables and notes give users' names without quotes.
_IN_REPORTS = re.compile(r"\bmultidiscom\.(infer|plot\.curves)\b|\bpresence=False\b")


def in_r(message: str) -> str:
    """Rewrite an error or a warning with R's names and syntax."""
    quoted: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        quoted.append(match[0])
        return f"\0{len(quoted) - 1}\0"

    text = _QUOTED.sub(set_aside, message)
    for pattern, replacement in _RULES.items():
        text = re.sub(pattern, replacement, text)
    return re.sub(r"\0(\d+)\0", lambda match: quoted[int(match[1])], text)


def report_in_r(text: str) -> str:
    """Rewrite the calls that a printed report suggests."""
    return _IN_REPORTS.sub(lambda match: in_r(match[0]), text)
