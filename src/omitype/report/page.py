"""A self-contained HTML page of sections, with its exported figures and tables."""

import base64
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from omitype import __version__
from omitype.assess.failures import record_failure
from omitype.options import render_flags
from omitype.report.colors import get_colors
from omitype.report.export import Exporter
from omitype.report.rendering import FigureJob, FigureSize, submit_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_TABLE_ROWS = 60
MAX_EXPANDED_ROWS = 12
MAX_EMBEDDED_TABLE_BYTES = 200_000
PIXELS_PER_INCH = 112


class Badge(NamedTuple):
    """A table cell that shows a subtype's name beside its color."""

    name: str
    color: str


class ExportedTable(NamedTuple):
    path: str
    base64_data: str | None  # None if the page does not embed the table


@dataclass
class Section:
    key: str
    title: str
    blocks: list[dict[str, Any]] = field(default_factory=list)
    tables: list[ExportedTable] = field(default_factory=list)

    @property
    def is_skipped(self) -> bool:
        return all(block["kind"] == "skip_reason" for block in self.blocks)


def make_badges(names: Iterable[Any], subtypes: Sequence[Any]) -> list[Badge]:
    """Return table cells that show subtypes in their colors.

    Parameters
    ----------
    names : iterable
        The subtype of each cell.
    subtypes : sequence
        All subtypes in order, which determines their colors.

    Returns
    -------
    list
        A column for `Page.add_table`.
    """
    ordered_subtypes = pd.Index(subtypes)
    return [Badge(str(name), str(get_colors(ordered_subtypes.get_loc(name)))) for name in names]


class Page:
    """Builds `report.html`, `figures/` and `tables/`. The page has no scripts and links to no other file.

    Blocks are appended to the last section. All text is escaped.

    Parameters
    ----------
    output_directory : str or path-like
        Created if it does not exist.
    figure_formats : iterable of {"pdf", "png"}, default=("pdf",)
        The formats to export beside SVG.
    use_flags : bool, default=False
        Whether parameters that the text names in backticks appear as command-line flags.
    skip_reasons : dict, optional
        Receives the cause of each section and figure that fails.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from omitype import report
    >>> with TemporaryDirectory() as directory:
    ...     page = report.Page(directory)
    ...     with page.add_section("sizes", "Sizes"):
    ...         page.add_table({"Subtype": report.make_badges("AB", ["A", "B"]), "Samples": [40, 25]})
    ...     page.write("Two subtypes").name
    'report.html'
    """

    def __init__(
        self,
        output_directory: str | PathLike[str],
        figure_formats: Iterable[str] = ("pdf",),
        *,
        use_flags: bool = False,
        skip_reasons: dict[str, str] | None = None,
    ) -> None:
        self.skip_reasons = {} if skip_reasons is None else skip_reasons
        self._exporter = Exporter(Path(output_directory), figure_formats)
        self._use_flags = use_flags
        self._sections: list[Section] = []
        self._queued_figures: list[tuple[dict[str, Any], FigureJob, Future[FigureSize | None]]] = []

    @contextmanager
    def add_section(self, key: str, title: str) -> Iterator[None]:
        """Open a section. An exception in the context's body is explained on the page.

        Parameters
        ----------
        key : str
            The section's anchor.
        title : str
            The heading. The first section has none.

        Yields
        ------
        None
            Once, for the blocks to be added.
        """
        self._sections.append(Section(key, title))
        with record_failure(self.skip_reasons, f"sections/{key}"):
            yield
        self.add_skip_reason(f"sections/{key}")

    def add_lead_paragraph(self, *sentences: str) -> None:
        """Add a paragraph in large type.

        Parameters
        ----------
        *sentences : str
            Joined by spaces. Empty ones are ignored.
        """
        self._add_block("lead", text=" ".join(filter(None, sentences)))

    def add_paragraph(self, *sentences: str) -> None:
        """Add a paragraph.

        Parameters
        ----------
        *sentences : str
            Joined by spaces. Empty ones are ignored.
        """
        self._add_block("paragraph", text=" ".join(filter(None, sentences)))

    def add_warnings(self, messages: Iterable[str], title: str = "Read with care", *, style: str = "warning") -> None:
        """Add a box of messages, if there are any.

        Parameters
        ----------
        messages : iterable of str
            Duplicates are shown once.
        title : str, default="Read with care"
            The box's heading.
        style : {"critical", "warning", "info"}, default="warning"
            Selects the box's color.
        """
        if unique_messages := list(dict.fromkeys(map(self._render_message, messages))):
            self._add_block("callout", lines=unique_messages, title=title, style=style)

    def add_notes(self, lines: Iterable[str], *, collapsed_title: str = "") -> None:
        """Add a list in small type, if it has lines.

        Parameters
        ----------
        lines : iterable of str
            The items.
        collapsed_title : str, optional
            If given, only this is shown until it is clicked.
        """
        if lines := list(lines):
            self._add_block("notes", lines=lines, collapsed_title=collapsed_title)

    def add_code(self, text: str) -> None:
        """Add preformatted text.

        Parameters
        ----------
        text : str
            Shown verbatim.
        """
        self._add_block("code", text=text)

    def add_methods(self, text: str, references: Iterable[str] = ()) -> None:
        """Add a quotation with numbered references.

        Parameters
        ----------
        text : str
            Paragraphs, separated by newlines.
        references : iterable of str, optional
            In order of citation.
        """
        self._add_block("methods", paragraphs=text.split("\n"), references=list(references))

    def add_skip_reason(self, name: str) -> None:
        """Explain why an analysis is absent, if it is.

        Parameters
        ----------
        name : str
            A key that `skip_reasons` may have.
        """
        if name in self.skip_reasons:
            self.add_absence(self.skip_reasons[name])

    def add_absence(self, reason: str) -> None:
        """Explain why a part is absent. A section with nothing else is listed under "Left out".

        Parameters
        ----------
        reason : str
            The cause, and the input to supply.
        """
        self._add_block("skip_reason", text=reason)

    def add_table(
        self,
        columns: Mapping[str, Iterable[Any]],
        *,
        text_columns: Sequence[str] = (),
        caption: str = "",
        collapsed_title: str = "",
    ) -> None:
        """Add a table. At most 60 rows are shown.

        Parameters
        ----------
        columns : mapping of str to iterable
            Formatted cells, or those of `make_badges`, by heading.
        text_columns : sequence of str, optional
            The headings of the columns that are left-aligned, as the first is.
        caption : str, optional
            The text below the table.
        collapsed_title : str, optional
            If given and the table has more than 12 rows, only this is shown until it is clicked.
        """
        rows = list(zip(*columns.values(), strict=True))
        if len(rows) > MAX_TABLE_ROWS:
            caption = f"The first {MAX_TABLE_ROWS} of {len(rows):,} rows. {caption}"
        self._add_block(
            "table",
            headings=list(columns),
            rows=rows[:MAX_TABLE_ROWS],
            is_text=[index == 0 or heading in text_columns for index, heading in enumerate(columns)],
            caption=caption,
            collapsed_title=collapsed_title if len(rows) > MAX_EXPANDED_ROWS else "",
        )

    def add_figure(self, name: str, caption: str, plot: Callable[..., Figure], *args: Any, **kwargs: Any) -> None:
        """Draw, export and add a figure. A failure is explained in its place.

        Parameters
        ----------
        name : str
            The stem of its files in ``figures/``.
        caption : str
            The text below the figure.
        plot : callable
            Returns a Matplotlib figure.
        *args : object
            Passed to `plot`.
        **kwargs : object
            Passed to `plot`.
        """
        paths = self._exporter.allocate_figure_paths(name)
        job = FigureJob(plot, args, kwargs, [self._exporter.output_directory.absolute() / path for path in paths])
        self._add_block("figure", name=name, caption=caption, paths=paths)
        if future := submit_figure(job):
            self._queued_figures.append((self._sections[-1].blocks[-1], job, future))
        else:
            self._complete_figure(self._sections[-1].blocks[-1], job)

    def export_table(self, name: str, table: pd.DataFrame) -> None:
        """Write a table to ``tables/``, and list it in the section.

        Parameters
        ----------
        name : str
            The stem of the CSV file.
        table : DataFrame
            The page embeds it as a download if it is small and has no column or index named "sample".
        """
        path = self._exporter.write_table(name, table)
        is_small = (self._exporter.output_directory / path).stat().st_size <= MAX_EMBEDDED_TABLE_BYTES
        # Whoever forwards the page must not forward patients' records with it.
        is_embedded = is_small and "sample" not in (*table.index.names, *table.columns)
        self._sections[-1].tables.append(ExportedTable(path, self._encode_file(path) if is_embedded else None))

    def write(self, title: str) -> Path:
        """Write ``report.html`` and ``figures/index.json``, and delete the stale files of a previous report.

        Parameters
        ----------
        title : str
            The page's heading.

        Returns
        -------
        Path
            The page.
        """
        import jinja2

        # The second process works from the front of the queue, and this one from the back.
        while self._queued_figures:
            block, job, future = self._queued_figures.pop()
            self._complete_figure(block, job, None if future.cancel() else future.result())
        environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
        environment.tests["badge"] = lambda cell: isinstance(cell, Badge)
        environment.filters["message"] = self._render_message
        html = environment.from_string(files("omitype.report").joinpath("page.html").read_text("utf-8")).render(
            title=title,
            sections=[section for section in self._sections if not section.is_skipped],
            skipped_sections=[section for section in self._sections if section.is_skipped and section.blocks],
            version=__version__,
        )
        path = self._exporter.output_directory / "report.html"
        if path.exists():
            self._exporter.remove_stale_files(path.read_text("utf-8", errors="replace"))
        path.write_text(html, "utf-8", errors="replace")
        self._exporter.write_figure_index(
            [
                {"section": section.title, "caption": self._render_message(block["caption"]), "paths": block["paths"]}
                for section in self._sections
                for block in section.blocks
                if block["kind"] == "figure"
            ]
        )
        return path

    def _complete_figure(self, block: dict[str, Any], job: FigureJob, size: FigureSize | None = None) -> None:
        """Render a figure unless its `size` is given, and embed it. A failure turns its block into the reason."""
        key = f"figures/{block['name']}"
        with record_failure(self.skip_reasons, key):
            width, height = (int(inches * PIXELS_PER_INCH) for inches in size or job.render())
            # In an img element, an SVG can neither run scripts nor reach the network.
            block.update(base64_data=self._encode_file(block["paths"][0]), width=width, height=height)
        if "base64_data" not in block:
            block.update(kind="skip_reason", text=self.skip_reasons[key])

    def _render_message(self, text: str) -> str:
        return render_flags(text) if self._use_flags else text

    def _add_block(self, kind: str, **content: Any) -> None:
        self._sections[-1].blocks.append({"kind": kind, **content})

    def _encode_file(self, path: str) -> str:
        return base64.b64encode((self._exporter.output_directory / path).read_bytes()).decode()
