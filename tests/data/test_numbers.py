import pytest

from dialmark.data.labels.cells import quantity
from dialmark.data.numbers import AmbiguousNumberError, parse_number
from dialmark.scoring.parsing import parse_reply


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("0,450", 0.45),
        ("1,200", 1200),
        ("1.200", 1.2),
        ("1.200,5", 1200.5),
        ("1,200.5", 1200.5),
        ("1.200.000", 1_200_000),
        ("1'250", 1250),
        ("1 250,5", 1250.5),
    ],
)
def test_a_label_and_a_reply_read_a_number_alike(written, value):
    assert quantity(written, ".") == (value, None)
    assert parse_reply(f"<result>{written}</result>").value == value


@pytest.mark.parametrize(("written", "mark"), [("1,200", ""), ("1.200", ","), ("1.200", "?")])
def test_a_number_that_the_file_does_not_settle_is_refused(written, mark):
    with pytest.raises(AmbiguousNumberError, match=r"1200 or 1\.2"):
        parse_number(written, mark)
