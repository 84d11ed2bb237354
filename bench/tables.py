"""Write generated tables into the manual, between the markers <!-- begin NAME --> and <!-- end NAME -->."""

from pathlib import Path

import pandas as pd

DOCS = Path(__file__).resolve().parents[1] / "docs"


def format_markdown(table: pd.DataFrame) -> str:
    """Format a table whose cells are already text or integers. The index is its first column."""
    rows = [[table.index.name or "", *table.columns], ["---"] * (1 + table.shape[1]), *table.fillna("").itertuples()]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)


def write_region(page_name: str, region_name: str, content: str) -> None:
    """Print `content`, and replace the region `region_name` of a page with it."""
    print(f"{content}\n", flush=True)
    page, begin, end = DOCS / page_name, f"<!-- begin {region_name} -->", f"<!-- end {region_name} -->"
    text = page.read_text(encoding="utf-8")
    page.write_text(f"{text[: text.index(begin)]}{begin}\n\n{content}\n\n{text[text.index(end) :]}", encoding="utf-8")
