"""The cases that `doctor` runs, forward and backward. Widths are both odd and a multiple of a vector's."""

from collections.abc import Callable, Iterator

from torch import Tensor

from kgdgl.doctor.layer_cases import batch_norm, composition, correlation, dropout, whole_matrices
from kgdgl.doctor.link_cases import distances, loss, paths, ranking, triples
from kgdgl.doctor.optimizer_cases import dense_updates, row_updates
from kgdgl.doctor.random_inputs import Inputs
from kgdgl.doctor.recommender_cases import RECOMMENDERS, attention
from kgdgl.doctor.sampling_cases import sampling, sorting, thinning, weighted_sampling

Case = Callable[[Inputs], Iterator[Tensor]]

#: Cases whose kernels also take half precision.
MIXED: tuple[Case, ...] = (correlation, composition, dropout, attention, loss)
_SINGLE = ranking, whole_matrices, batch_norm, distances, triples, row_updates
CASES: tuple[Case, ...] = (
    sampling,
    weighted_sampling,
    sorting,
    thinning,
    *MIXED,
    *_SINGLE,
    *RECOMMENDERS,
    dense_updates,
    paths,
)
