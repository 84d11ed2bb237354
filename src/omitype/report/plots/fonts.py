"""A reduced copy of the figures' font, from which PDFs embed their glyphs.

Matplotlib subsets the font for every PDF, and spends most of that time on the OpenType layout tables. Without these
tables, a figure is saved in about half the time, and its text has no ligatures, which hinder editing.
"""

from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile

import matplotlib as mpl
from matplotlib import font_manager

# Latin, Greek, punctuation, superscripts and mathematical operators. Other characters use the fallback font.
CODE_POINTS = [*range(0x20, 0x180), *range(0x391, 0x3CA), *range(0x2010, 0x20A0), 0x2212, 0x2264, 0x2265]


@cache
def register_reduced_font(font_path: font_manager.FontPath) -> str:
    """Register the reduced copy of a font, which persists in Matplotlib's cache, and return its family name."""
    source = Path(font_path.path)
    family = f"omitype-{source.stem}-{font_path.face_index}-{source.stat().st_size}"
    path = Path(mpl.get_cachedir()) / f"{family}.ttf"
    if not path.exists():
        _write_reduced_font(font_path, path)
    font_manager.fontManager.ttflist.append(font_manager.FontEntry(fname=str(path), name=family, size="scalable"))
    return family


def _write_reduced_font(font_path: font_manager.FontPath, output_path: Path) -> None:
    from fontTools import subset

    options = subset.Options(font_number=font_path.face_index, hinting=False, notdef_outline=True, name_IDs=["*"])
    with subset.load_font(font_path.path, options) as font:
        required_tables = {"cmap", "glyf", "head", "hhea", "hmtx", "loca", "maxp", "name", "post", "OS/2", "CFF"}
        options.drop_tables = [tag.strip() for tag in font.reader.tables if tag.strip() not in required_tables]
        subsetter = subset.Subsetter(options)
        subsetter.populate(unicodes=CODE_POINTS)
        subsetter.subset(font)
        # Concurrent runs must never read a partial file.
        with NamedTemporaryFile(dir=output_path.parent, delete=False) as file:
            font.save(file)
    Path(file.name).replace(output_path)
