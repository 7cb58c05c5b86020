"""Numbers as people type them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kit import apply, prompts
from reins.control.typed import numbers, points
from reins.errors import ReinsError


@pytest.mark.parametrize(
    "text",
    [
        "0.5, 0.7, 1, 1, 1",
        "0.5,0.7,1,1,1,",
        " .5 7e-1 1. +1 100% ",
        "0.5\r\n0.7\r\n1\r\n1\r\n1\r\n",
        "0.5\t0.7\t1\t1\t1",
        "[0.5; 0.7; 1; 1; 1]",
        '\ufeff["0.5", "0.7", "1", "1", "1"]',
        "（０．５，０．７，１、１、１）",
        "0,5; 0,7; 1; 1; 1",
        "0,5;0,7;1,0;1;1;",
        "0,5\n0,7\n1\n1\n1",
        "0,5, 0,7, 1, 1, 1",
        "0.5\u00a00.7\u00a01 1 1",
    ],
)
def test_ways_to_write_one_list(text):
    assert numbers("weights", text) == (0.5, 0.7, 1, 1, 1)


@pytest.mark.parametrize(
    "text",
    [
        "0:1, 0.6:1, 1:0",
        "0:1,0.6:1,1:0",
        "0:1; 0,6:1; 1:0",
        "1 : 0\n60%: 1\n0 :1",
        "{０：１，０．６：１，１：０}",
        "0:1, 0,6:1, 1:0",
    ],
)
def test_ways_to_write_one_schedule(text):
    assert points("schedule", text) == ((0, 1), (0.6, 1), (1, 0))


@given(
    st.lists(st.integers(-1000, 1000).map(lambda n: n / 100), min_size=2, max_size=20),
    st.sampled_from([",", ", ", " ", "\n", "\r\n", ";", " ; ", "，", "\t"]),
    st.sampled_from(["{}", "[{}]", "({},)", " {}\n"]),
    st.booleans(),
)
def test_any_list_reads_back(values, separator, frame, decimal_commas):
    items = [str(value).replace(".", "," if decimal_commas and ";" in separator else ".") for value in values]
    assert numbers("weights", frame.format(separator.join(items))) == tuple(values)


@given(st.text("0123456789.,;:e%-+ \n[]naif，²", max_size=30) | st.text(max_size=10))
def test_any_text_gives_numbers_in_range_or_a_clear_error(text):
    for read in (numbers, lambda *args: [factor for _, factor in points(*args)]):
        try:
            assert all(abs(value) <= 10 for value in read("field", text))
        except ReinsError as error:
            assert str(error).startswith("`field`")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"weights": "1, 1, 1"}, r"has 3 numbers.*13 \(one per residual\) or 5 \(one per resolution\)"),
        ({"weights": "1, 1, half, 1, 1"}, "'half' is not a number"),
        ({"weights": "1, nan, 1, 1, 1"}, "'nan' is not a number"),
        ({"weights": "1, 1e999, 1, 1, 1"}, "1e999 is out of range"),
        ({"weights": "1,5 1,2 1 1 1"}, "'1,5' could be one number or two"),
        ({"batch_strengths": "0,5"}, "'0,5' could be one number or two"),
        ({"schedule": "1, 0.5"}, "'1' is not percent:factor"),
        ({"schedule": "0:1, 60:0"}, "60 is out of range. Use a number from 0 to 1"),
        ({"start": 0.8, "end": 0.2}, "is above `end_percent`"),
        ({"end": 80}, "`end_percent` is 80"),
        ({"strength": float("nan")}, "`strength` is nan"),
        ({"mode": "guess"}, "Choose one of: balanced, favor_prompt, favor_control"),
        ({"weights": "1 " * 500_001}, "the limit is 1,000,000"),
        ({"batch_strengths": "1 " * 10_001}, "the limit is 10,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_mistakes_are_named_at_apply(settings, message, ours):
    with pytest.raises(ReinsError, match=message):
        apply(prompts(), ours(), **settings)


def test_an_empty_text_and_on_off_pairs():
    assert (numbers("a", " \n"), numbers("a", "1,0"), numbers("a", "0,1,0,1")) == ((), (1, 0), (0, 1, 0, 1))
