"""A finished audit."""

from collections.abc import Sequence
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

from graphward.auditing.checkpoint import holds_no_results
from graphward.auditing.exposed import HEADER, ExposedEdges
from graphward.core.files import output_folder, write_csv, write_json, write_text
from graphward.core.records import Record
from graphward.reporting.audit.summary import Summary
from graphward.reporting.audit.terminal import findings_text


class Audit:
    """A finished audit. It prints as the findings, and a notebook shows the whole report.

    Args:
        summary: The findings.
        records: One record for each run. They are kept as the list `records`.
        exposed: The edges that the attacks recovered.
    """

    def __init__(self, summary: Summary, records: Sequence[Record], exposed: ExposedEdges) -> None:
        self._summary, self._exposed = summary, exposed
        self.records = list(records)

    @property
    def summary(self) -> dict[str, Any]:
        """The content of `summary.json`."""
        return self._summary.to_dict()

    @property
    def passed(self) -> bool:
        """Whether every run finished, the target allows conclusions, and no gate failed."""
        return self._summary.status == "complete" and not any(g.failed for g in self._summary.gates)

    @cached_property
    def html(self) -> str:
        """The content of `report.html`."""
        from graphward.reporting.audit.page import report_html

        return report_html(self._summary, self.records)

    def save(self, out: str | Path, *, overwrite: bool = False) -> Path:
        """Write the report, the summary, the records and the exposed edges.

        Args:
            out: The folder to write.
            overwrite: Let `out` be a folder that is not empty, and replace files of the same name.

        Returns:
            The path of `report.html`.

        Raises:
            InputError: `out` holds other files, and `overwrite` is not set.
        """
        out, leakage = Path(out), self._summary.leakage
        names_edges = leakage is not None and leakage.shown_edges is not None
        with output_folder(out, overwrite=overwrite or holds_no_results(out)) as folder:
            write_text(folder / "records.jsonl", "".join(r.to_json() + "\n" for r in self.records))
            write_csv(folder / "exposed_edges.csv", HEADER, self._exposed.rows(), private=True)
            write_json(folder / "summary.json", self.summary, private=names_edges)
            write_text(folder / "report.html", self.html, private=names_edges)
        return out / "report.html"

    def __repr__(self) -> str:
        return findings_text(self._summary)

    def _repr_html_(self) -> str:
        # A frame keeps the report's styles out of the notebook, and the notebook's out of it.
        return (
            f'<iframe sandbox title="Graphward audit" srcdoc="{escape(self.html)}" '
            'style="width: 100%; height: 48rem; border: 0"></iframe>'
        )
