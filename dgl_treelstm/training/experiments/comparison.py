"""The outcome of a comparison: its rows, its verdict, and its table in several forms."""

from __future__ import annotations

import csv
import html
import io
from pathlib import Path
from typing import Any

from dgl_treelstm.support.files import PathLike, write_text
from dgl_treelstm.support.outputs import Output

from .names import BASELINES, TREE
from .plots import intervals, save_figure
from .reports import factor_of, shown
from .significance import LEVEL

Row = dict[str, Any]

FILES = {"comparison.csv": Output.TABLE, "comparison.tex": Output.LATEX}
FILES["comparison.png"] = Output.PLOT
_IN_LATEX = {character: "\\" + character for character in "&%$#_{}"}
_IN_LATEX |= {character: "{" + character + "}" for character in "[]"}
_IN_LATEX |= {
    character: f"\\text{name}{{}}"
    for character, name in zip(
        "\\~^<>|*",
        ("backslash", "asciitilde", "asciicircum", "less", "greater", "bar", "asteriskcentered"),
        strict=True,
    )
}


def _p(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def _stated(name: str, value: float) -> str:
    return f"{name} {_p(value)}" if value < 0.001 else f"{name} = {_p(value)}"


class Comparison(list[Row]):
    """What :func:`compare` returns: a list with a dict for each model, which shows as a table.

    A row has these keys:

    - ``model`` and ``metric`` are names, and ``mean`` is the score over all runs.
    - ``low`` and ``high`` are the ends of its 95% confidence interval.
    - ``seconds`` is the median time that a run took to train.
    - ``p`` is that of a paired test against ``tree``. ``p_adjusted`` also allows for how many
      baselines, or how many candidates, were tested.
    - ``picked`` is true for the best of the tree model and the candidates, if there are any.
    - ``optimistic`` is true if it was picked by the very scores that its row reports.
    - ``scores`` has each run's score. A candidate whose training diverged has None for all numbers.

    Attributes:
        lower_is_better: Whether the metric is a cost, such as an error.
        design: What the scores are of, as in "5 folds of 1,500 examples".
    """

    lower_is_better, design = False, ""

    def merit(self, row: Row) -> float:
        """A row's mean, with its sign turned so that higher is better."""
        return float(-row["mean"] if self.lower_is_better else row["mean"])

    @property
    def _metric(self) -> str:
        return str(self[0]["metric"]).replace("_", " ")

    def _named(self, row: Row) -> str:
        return f"{row['model']} ({shown(row['metric'], row['mean'])})"

    @property
    def verdict(self) -> str:
        """One sentence that says whether the tree model wins, and which candidate is best."""
        tree = next(row for row in self if row["model"] == TREE)
        clauses = filter(None, (self._against_baselines(tree), self._against_candidates(tree)))
        sentence = "; ".join(clauses) or f"{self._named(tree)} was compared with no other model"
        return f"In {self._metric}, {sentence}."

    def _against_baselines(self, tree: Row) -> str:
        """A win must hold against every baseline, so it needs no adjusted p."""
        rows = [row for row in self if row["model"] in BASELINES and row["mean"] is not None]
        rows.sort(key=self.merit, reverse=True)
        own = f"the tree model ({shown(tree['metric'], tree['mean'])})"
        for row in rows:
            if self.merit(row) > self.merit(tree) and row["p_adjusted"] < LEVEL:
                return f"{own} loses to {self._named(row)}, with {_stated('p', row['p'])}"
        for row in rows:
            if self.merit(row) >= self.merit(tree) or row["p"] >= LEVEL:
                p = ("p", row["p"]) if row["p"] >= LEVEL else ("adjusted p", row["p_adjusted"])
                return (
                    f"no difference was found between {own} and {self._named(row)}, "
                    f"with {_stated(*p)}"
                )
        if not rows:
            return ""
        best, stated = self._named(rows[0]), _stated("p", rows[0]["p"])
        if len(rows) == 1:
            return f"{own} wins: it beats the only baseline, {best}, with {stated}"
        return f"{own} wins: it beats every baseline, of which the best is {best}, with {stated}"

    def _against_candidates(self, tree: Row) -> str:
        """One that was picked apart from the test set is the only one tested on it."""
        winner = next((row for row in self if row["picked"]), None)
        if winner is None:
            return ""
        if winner is tree:
            return "no candidate scored better than the tree model on the folds"
        p = ("adjusted p", winner["p_adjusted"]) if winner["optimistic"] else ("p", winner["p"])
        outcome = "beats" if self.merit(winner) > self.merit(tree) else "loses to"
        outcome = outcome if p[1] < LEVEL else "was not found to differ from"
        found = f"the best candidate, {self._named(winner)}, {outcome} {self._named(tree)}"
        if winner["optimistic"]:
            return f"{found}, with {_stated(*p)}, but was picked on these folds"
        return f"{found}, with {_stated(*p)}"

    # Tables.

    def _label(self, row: Row) -> str:
        return str(row["model"]) + " *" * row["picked"]

    def _cells(self) -> list[list[str]]:
        """The header and a line for each model, as text."""
        lines = [["model", self._metric, "95% interval", "p against tree", "seconds"]]
        for row in self:
            cells = ["diverged", "", "", ""]
            if row["mean"] is not None:
                low, mean, high = (
                    shown(row["metric"], row[key]) for key in ("low", "mean", "high")
                )
                p = "" if row["model"] == TREE else _p(row["p"])
                cells = [mean, f"{low} to {high}", p, f"{row['seconds']:.1f}"]
            lines.append([self._label(row), *cells])
        return lines

    def _notes(self) -> list[str]:
        notes = [f"Scores are of {self.design}." + " Lower is better." * self.lower_is_better]
        if self.design.startswith("2 folds"):
            notes += ["Two folds can show only very large differences."]
        if any(row["optimistic"] for row in self):
            notes += ["* Picked on these folds, so its score is optimistic. Confirm on a test set."]
        elif any(row["picked"] for row in self):
            notes += ["* Chosen by cross-validation on the training data, without the test set."]
        return notes

    def __str__(self) -> str:
        lines = self._cells()
        first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
        table = [
            "  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in lines
        ]
        return "\n".join([*table, "", *self._notes(), self.verdict])

    def _repr_html_(self) -> str:
        lines = (
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in line)
            for tag, line in zip(["th", *["td"] * len(self)], self._cells(), strict=True)
        )
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in (*self._notes(), self.verdict))
        return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>{notes}"

    def to_csv(self) -> str:
        """The rows as CSV, without ``scores``. A name that looks like a formula gets a quote."""
        text, columns = io.StringIO(), [key for key in self[0] if key != "scores"]
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(columns)
        for row in self:
            writer.writerow(
                f"'{cell}" if isinstance(cell, str) and cell.startswith((*"=+-@\t\r",)) else cell
                for cell in map(row.get, columns)
            )
        return text.getvalue()

    def to_latex(self) -> str:
        """The table as a ``tabular``, which needs no package."""
        escapes = str.maketrans(_IN_LATEX)

        def escaped(text: str) -> str:
            return " ".join(text.split()).translate(escapes).replace("--", "-{}-")

        head, *body = (" & ".join(map(escaped, line)) + r" \\" for line in self._cells())
        notes = (rf"\multicolumn{{5}}{{l}}{{\footnotesize {escaped(x)}}} \\" for x in self._notes())
        lines = [r"\begin{tabular}{lrrrr}", r"\hline", head, r"\hline", *body, r"\hline", *notes]
        return "\n".join(["% A comparison by dgl_treelstm", *lines, r"\end{tabular}", ""])

    def plot(self) -> Any:
        """Each model's mean and interval, as a matplotlib ``Figure``."""
        title = f"{self._metric} and its 95% interval" + "; lower is better" * self.lower_is_better
        if any(row["picked"] for row in self):
            title += "\n" + self._notes()[-1].partition(". ")[0]
        rows = [row | {"label": self._label(row)} for row in self]
        return intervals(rows, factor_of(self[0]["metric"]), title, TREE)

    def save(self, folder: PathLike) -> None:
        """Write ``comparison.csv``, ``comparison.tex`` and ``comparison.png``.

        Args:
            folder: Where they go.
        """
        table, latex, picture = (Path(folder, name) for name in FILES)
        write_text(table, self.to_csv(), Output.TABLE)
        write_text(latex, self.to_latex(), Output.LATEX)
        save_figure(self.plot(), picture)
