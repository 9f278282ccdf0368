import numpy as np

from kgdgl.links.hiding import mirror_relations, single_facts

LIKES, FRIEND, MEMBER, HAS, LEADS = range(5)
ROWS = [(n, LIKES, n + 100) for n in range(50)]
ROWS += [row for n in range(50) for row in ((n, FRIEND, n + 50), (n + 50, FRIEND, n))]
ROWS += [row for n in range(50) for row in ((n, MEMBER, n + 150), (n + 150, HAS, n))]
ROWS += [(n, LEADS, n + 150) for n in range(20)]
TRIPLES = np.array(sorted(ROWS), np.int32)


def test_a_mirror_is_a_relation_stored_backwards_and_not_one_that_is_merely_implied():
    assert mirror_relations(TRIPLES, 200, 5).tolist() == [-1, FRIEND, HAS, MEMBER, -1]


def test_single_facts_leave_with_their_mirrors_and_their_ends_stay_linked():
    singles, gone = single_facts(
        TRIPLES, mirror_relations(TRIPLES, 200, 5), TRIPLES[:, 1] == MEMBER, 25, np.arange(len(TRIPLES))
    )
    assert len(singles) == 10 and (singles[:, 0] < 20).all()
    mirrors = {(tail, HAS, head) for head, _, tail in singles.tolist()}
    assert set(map(tuple, TRIPLES[gone].tolist())) == set(map(tuple, singles.tolist())) | mirrors
