import torch
from hypothesis import given
from hypothesis import strategies as st

from kgdgl.links.graph import known_answers
from kgdgl.links.queries import Queries

entities = st.integers(0, 4)


@given(
    facts=st.lists(st.tuples(entities, st.integers(0, 1), entities), max_size=30),
    asked=st.lists(st.tuples(entities, st.integers(0, 3)), min_size=1, max_size=6),
)
def test_known_answers_match_a_plain_search(facts, asked):
    table = torch.tensor(facts, dtype=torch.int32).view(-1, 3)
    known = known_answers(table, Queries(*torch.tensor(asked).unbind(1)), 5, 2)
    both = {*facts, *((tail, relation + 2, head) for head, relation, tail in facts)}
    for query, start, end in zip(asked, known.starts, known.ends, strict=True):
        assert known.values[start:end].tolist() == [e for e in range(5) if (*query, e) in both]
