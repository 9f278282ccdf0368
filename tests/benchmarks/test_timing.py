from kgdgl.benchmarks.timing import Timing, in_turn, side_by_side


def test_rivals_take_turns_after_a_warm_up_that_is_not_counted():
    calls = []
    times = side_by_side(
        {name: in_turn(calls.append, [name]) for name in "ab"}, seconds=0, rounds=3, warm_up=2
    )
    assert "".join(calls) == "aabb" + "ab" * 3
    assert [len(timing.samples) for timing in times.values()] == [3, 3]


def test_one_slow_call_moves_neither_the_median_nor_the_spread():
    assert str(Timing([0.0009, 0.0009, 0.001, 0.0011, 5])) == "1 ms ±10%"
