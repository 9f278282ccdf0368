"""The words of titles and descriptions."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgdgl.data.numbering import distinct_rows, numbered
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.recommend.data.catalogue.item_tables import TITLE, ItemColumn
from kgdgl.tables.spelling import may_hold

MAX_WORDS = 100  # of one text
_COMMONEST = 0.5  # a word in more of the items tells them apart no longer
_FILLERS = (
    "about after all also an and any are as at be been but by can for from had has have he her him his how "
    "if in into is it its more my no not of on or our out she so than that the their them then there these "
    "they this to up was we were what when which who will with you your ii iii iv"
)
_PLAIN = (
    (r"[\x{300}-\x{36f}]|['’]s\b|['’]|&\w+;", ""),
    (r"(\p{Han})", r" \1 "),  # written without spaces, and each a word
    (r"[^\pL\pN\pM]+", " "),
)


def shared_words(texts: dict[str, ItemColumn], items: int) -> tuple[Vocabulary, dict[str, np.ndarray]]:
    """The words worth an entity, and for each column its distinct pairs of item and word, [n, 2].

    A title's word is kept though no other item has it, since tomorrow's sequel may.
    """
    found = {name: _words(column) for name, column in texts.items()}
    words, ids = numbered(*(pa.chunked_array([spellings]) for spellings, _ in found.values()))
    singulars, pairs = _singulars(words), {}
    for (name, (_, rows)), own in zip(found.items(), ids, strict=True):
        pairs[name] = distinct_rows([rows[:, 0], singulars[own][rows[:, 1]]], (items, len(words)))
    every = distinct_rows(list(np.concatenate(list(pairs.values())).T), (items, len(words)))
    counts = np.bincount(every[:, 1], minlength=len(words))
    kept = counts > 1
    if TITLE in pairs:
        kept[pairs[TITLE][:, 1]] = True
    kept &= counts <= max(3, _COMMONEST * items)
    places = np.where(kept, np.cumsum(kept) - 1, -1)
    return Vocabulary(words.names.filter(kept)), {name: _mapped(rows, places) for name, rows in pairs.items()}


def known_words(texts: ItemColumn, words: Vocabulary) -> np.ndarray:
    """Pairs of item and word, [n, 2], for those of the column's words that are among `words`."""
    spellings, rows = _words(texts)
    ids = words.ids(spellings)
    for other in _without_s(spellings), pc.binary_join_element_wise(spellings, "s", ""):
        ids = np.where(ids >= 0, ids, words.ids(other))
    return _mapped(rows, ids)


def _words(texts: ItemColumn) -> tuple[pa.Array, np.ndarray]:
    """Spellings, and [n, 2] of item and spelling. Only the distinct runs between spaces meet a pattern."""
    cells = texts.column.texts()
    if may_hold(cells, b"</", b"<br"):
        cells = pc.replace_substring_regex(cells, r"</?[a-zA-Z][^<>]*>", " ")
    runs = pc.ascii_split_whitespace(cells, max_splits=MAX_WORDS).combine_chunks()
    if pc.max(pc.list_value_length(runs)).as_py() > MAX_WORDS:
        runs = pc.list_slice(runs, 0, MAX_WORDS)
    encoded = pc.list_flatten(runs).dictionary_encode()
    spellings, lengths = _spellings(encoded.dictionary)
    codes = encoded.indices.to_numpy()
    counts = lengths[codes]
    firsts = (np.cumsum(lengths) - lengths)[codes] - (np.cumsum(counts) - counts)
    owners = texts.items[pc.list_parent_indices(runs).to_numpy()]
    places = np.repeat(firsts, counts) + np.arange(counts.sum())
    return spellings, np.stack([np.repeat(owners, counts), places.astype(np.int32)], 1)


def _spellings(runs: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The words of the runs end to end, in lower case and without accents, and how many each run has."""
    plain = pc.utf8_lower(pc.utf8_normalize(runs, "NFKD"))
    for pattern, replacement in _PLAIN:
        plain = pc.replace_substring_regex(plain, pattern, replacement)
    lists = pc.list_slice(pc.ascii_split_whitespace(plain), 0, MAX_WORDS)
    words, owners = pc.list_flatten(lists), pc.list_parent_indices(lists).to_numpy()
    fillers = pa.array(_FILLERS.split())
    kept = np.asarray(pc.and_not(pc.greater(pc.binary_length(words), 1), pc.is_in(words, fillers)))
    return words.filter(kept), np.bincount(owners[kept], minlength=len(runs))


def _singulars(words: Vocabulary) -> np.ndarray:
    """For each word, the same without its final s where that is a word too."""
    found = words.ids(_without_s(words.names))
    return np.where(found >= 0, found, np.arange(len(words)))


def _without_s(words: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(words, r"(\pL{2}[^s])s$", r"\1")


def _mapped(pairs: np.ndarray, ids: np.ndarray) -> np.ndarray:
    words = ids[pairs[:, 1]]
    return np.stack([pairs[:, 0], words], 1)[words >= 0]
