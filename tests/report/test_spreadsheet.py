import csv
import io

import pytest

from identity_eval.report.spreadsheet import to_csv


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1"])
def test_text_never_starts_a_formula(text):
    assert list(csv.reader(io.StringIO(to_csv([[text]]), newline=""))) == [[f"'{text}"]]


def test_numbers_and_plain_text_are_unchanged():
    assert to_csv([[-0.5, None, "a;=b", "\ud800"]]) == '-0.5,"","a;=b","\\ud800"\r\n'
