import io

import numpy as np
import openpyxl
import pytest


@pytest.fixture
def write(tmp_path):
    """Return a function that saves text or bytes and gives the path."""

    def save(content, name="data"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def shop():
    """A clean table of 30 rows: two number columns, a category and a label."""
    rng = np.random.default_rng(0)
    rows = [
        f"{rng.uniform(1, 9):.2f},{rng.integers(10, 99)},"
        f"{('Zürich', 'Köln', 'Genève')[i % 3]},{('café', 'thé')[i % 2]}\n"
        for i in range(30)
    ]
    return "Unit Price,weight,city,kind\n" + "".join(rows)


@pytest.fixture
def workbook():
    """Return a function that turns rows, by sheet name, into the bytes of an xlsx file."""

    def build(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        buffer = io.BytesIO()
        book.save(buffer)
        return buffer.getvalue()

    return build
