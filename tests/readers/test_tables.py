import csv
import io

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hilum.readers.labs.cells import Cells, parse_cell
from hilum.readers.tables import read_tables

CELLS = st.sampled_from(["", "1", " 4.25 ", "<5", "7,5", "1234567", "123456789.5", "µ", "1↑", "#", "A", "b", "x y"])


@given(st.lists(st.lists(CELLS, max_size=3), max_size=3), st.sampled_from(["\n", "\r\n", "\r"]), st.integers(0, 70))
def test_a_long_table_reads_as_the_csv_module_reads_it(odd_rows, end, place):
    rows = [[str(number), "2.5", "patient-with-a-long-name"] for number in range(70)]
    rows[place:place] = odd_rows
    text = io.StringIO()
    csv.writer(text, delimiter=";", lineterminator=end).writerows([["Title"], ["a", "b", "c"], *rows])
    (table,) = read_tables(text.getvalue().encode(), lambda headings: headings == ["a", "b", "c"])
    padded = {line: [cell.strip() for cell in (*row, "", "", "")[:3]] for line, row in enumerate(rows, 3)}
    kept = {
        line: row
        for line, row in padded.items()
        if any(cell.lower() not in ("", own) for cell, own in zip(row, "abc", strict=True))
    }
    assert (
        dict(
            zip(
                table.lines.tolist(),
                map(list, zip(*(each.cells() for each in table.columns), strict=True)),
                strict=True,
            )
        )
        == kept
    )


@given(
    st.lists(
        st.text("0123456789..,< \n", max_size=6) | st.sampled_from(["1.234", "0.123", "yes", "4 mg/L"]),
        min_size=1,
        max_size=5,
    )
)
def test_a_column_at_once_is_read_as_each_cell_alone(texts):
    texts = [text.strip() for text in texts]
    cells, alone = Cells(texts), list(map(parse_cell, texts))
    assert np.array_equal(cells.numbers, [each.value for each in alone], equal_nan=True)
    assert cells.blank.tolist() == [each.form == "blank" for each in alone]
    for mark in ("", ".", ","):
        assert cells.may_be_thousands(mark).tolist() == [each.may_be_thousands and each.mark != mark for each in alone]
    if not any("\n" in text for text in texts):
        assert cells.marks == {each.mark for each in alone if each.mark and not each.may_be_thousands}
