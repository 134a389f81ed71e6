from hypothesis import given
from hypothesis import strategies as st

from wavesim.support.intervals import Intervals

spans = st.tuples(st.integers(0, 30), st.integers(0, 12)).map(lambda s: (s[0], s[0] + s[1]))


@given(st.lists(spans, max_size=12), spans)
def test_a_search_finds_what_a_look_at_every_item_does(items, wanted):
    intervals, (low, high) = Intervals(), wanted
    for start, end in items:
        intervals.add(start, end, (start, end))
    intervals.copy().add(0, 99, "only in the copy")
    spanning = [(start, end) for start, end in items if start <= low and high <= end]
    meeting = [(start, end) for start, end in items if start < high and low < end]
    assert sorted(intervals.spanning(low, high)) == sorted(spanning)
    assert sorted(intervals.meeting(low, high)) == sorted(meeting)
