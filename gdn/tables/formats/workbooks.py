"""Excel and OpenDocument workbooks as raw tables."""

import re
import zipfile
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineWorkbook

from gdn.errors import InputError
from gdn.phrases import listing
from gdn.tables.errors import first_line
from gdn.tables.formats import raw
from gdn.tables.formats.header import find_header, head_length
from gdn.tables.options import MAX_SHEET_CELLS, Options
from gdn.tables.parsing.cells import cell_text, raw_column


def read_workbook(name: str, path: Path, options: Options) -> raw.RawFile:
    """The chosen sheet of an Excel or OpenDocument workbook, or the one with the most cells."""
    _check_extent(path)
    try:
        with (
            path.open("rb") as file,
            CalamineWorkbook.from_filelike(file) as book,
        ):
            titles = _chosen_sheets(book.sheet_names, options.sheet)
            sheets = (book.get_sheet_by_name(title, load_merged_cells=False) for title in titles)
            sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
            others = [title for title in book.sheet_names if title != sheet.name]
            rows = sheet.to_python(skip_empty_area=False)
    except (InputError, KeyboardInterrupt, MemoryError):
        raise
    except BaseException as error:  # a panic in calamine is no Exception
        raise InputError(f"is a damaged or locked workbook: {first_line(error)}") from None

    def texts(start: int, stop: int) -> list[list[str]]:
        return [[cell_text(cell) or "" for cell in row] for row in rows[start:stop]]

    header = find_header(texts(0, head_length(len(rows), texts, options.header)), options.header)
    columns = zip(*rows[header.rows :], strict=True)
    cells = [raw_column([None if cell == "" else cell for cell in column]) for column in columns]
    book_file = raw.RawFile(name, pa.table(cells, names=header.names))
    book_file.units = header.units
    if others:
        book_file.notes.append(f"sheet {sheet.name!r} (--sheet picks {listing(others)})")
    book_file.notes += header.notes
    return book_file


def _chosen_sheets(titles: list[str], wanted: str | int | None) -> list[str]:
    if wanted is None:
        return titles
    numbered = {str(number): title for number, title in enumerate(titles, 1)}
    if title := (numbered | {title.casefold(): title for title in titles}).get(
        str(wanted).casefold()
    ):
        return [title]
    raise InputError(f"has no sheet {wanted!r}; it has {listing(titles, 8)}")


def _check_extent(path: Path) -> None:
    """Refuse a sheet with a stray cell far away: calamine would allocate all cells between."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as part:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            if corner:
                columns = sum((c - 64) * 26**at for at, c in enumerate(reversed(corner[1])))
                if columns * int(corner[2]) > MAX_SHEET_CELLS:
                    raise InputError(
                        f"has a sheet that reaches cell {(corner[1] + corner[2]).decode()}, over "
                        f"the limit of {MAX_SHEET_CELLS:,} cells; delete stray cells or save as CSV"
                    )
