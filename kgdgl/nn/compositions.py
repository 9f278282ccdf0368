"""CompGCN's compositions φ, each in the form that lets messages be summed before W is applied."""

import functools
from abc import ABC, abstractmethod

import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.graph.index import GraphIndex
from kgdgl.ops.composition import Composition, Scales, compose_aggregate
from kgdgl.ops.correlation import circular_correlation
from kgdgl.ops.products import layer_product
from kgdgl.ops.registration import is_plain


class Form(ABC):
    """φ(h, z) W = kernel(*operands(h, z)) folded(W), for vectors of d values and W of [..., d, out]."""

    kernel: Composition

    def operands(self, nodes: Tensor, relations: Tensor) -> tuple[Tensor, Tensor]:
        return nodes, relations

    def folded(self, weight: Tensor) -> Tensor:
        return weight

    def sums(
        self,
        index: GraphIndex,
        nodes: Tensor,
        relations: Tensor,
        weights: Tensor | None,
        scales: Scales,
        targets: range | None = None,
    ) -> Tensor:
        """For each target, or those given: the sums of its forward and inverse messages, then its loop.

        nodes: [sources, layers, width] and relations: [2R + 1, layers, width] are operands, of layers that
        run side by side. The last relation is the loops'. Returns [targets, 3, layers, width].
        """
        vectors = nodes.flatten(1), relations.flatten(1)
        sums = compose_aggregate(index, *vectors, weights, self.kernel, scales, True, targets)
        return sums.view(len(sums) // 3, 3, *nodes.shape[1:])

    @abstractmethod
    def compose(self, nodes: Tensor, relations: Tensor) -> Tensor:
        """φ itself."""

    @abstractmethod
    def neutral(self, dim: int) -> Tensor:
        """A relation vector under which a message holds its node's values, in some order."""

    @abstractmethod
    def spread(self, dim: int) -> float:
        """A standard deviation for new relation vectors that leaves a message about as large as its node."""


class Subtraction(Form):
    kernel = Composition.DIFFERENCE

    def compose(self, nodes: Tensor, relations: Tensor) -> Tensor:
        return nodes - relations

    def neutral(self, dim: int) -> Tensor:
        return torch.zeros(dim)

    def spread(self, dim: int) -> float:
        return dim**-0.5


class Multiplication(Form):
    kernel = Composition.PRODUCT

    def compose(self, nodes: Tensor, relations: Tensor) -> Tensor:
        return nodes * relations

    def neutral(self, dim: int) -> Tensor:
        return torch.ones(dim)

    def spread(self, dim: int) -> float:
        return 1.0


class Correlation(Form):
    """Works on spectra, with the inverse transform folded into W."""

    kernel = Composition.CORRELATION

    def operands(self, nodes: Tensor, relations: Tensor) -> tuple[Tensor, Tensor]:
        fourier = _transforms(nodes.shape[1], nodes)[0]
        return layer_product(nodes, fourier), relations @ fourier

    def folded(self, weight: Tensor) -> Tensor:
        return _transforms(weight.shape[-2], weight)[1] @ weight

    def compose(self, nodes: Tensor, relations: Tensor) -> Tensor:
        return circular_correlation(nodes, relations)

    def neutral(self, dim: int) -> Tensor:
        return torch.eye(1, dim)[0]

    def spread(self, dim: int) -> float:
        return dim**-0.5


COMPOSITIONS: dict[str, Form] = {"sub": Subtraction(), "mult": Multiplication(), "corr": Correlation()}


def _spectrum_width(dim: int) -> int:
    """Room for dim // 2 + 1 complex values, padded so that rows start on a cache line."""
    return (dim // 2 // 8 + 1) * 16


def _transforms(dim: int, like: Tensor) -> tuple[Tensor, Tensor]:
    return (_kept_matrices if is_plain(like) else _fourier_matrices)(dim, like.dtype, like.device)


def _fourier_matrices(dim: int, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, Tensor]:
    """[dim, width] and its inverse. A row times it is the row's real FFT, as pairs and then zeros."""
    identity = torch.eye(dim, dtype=torch.promote_types(dtype, torch.float32), device=device)
    pairs = torch.view_as_real(torch.fft.rfft(identity)).flatten(1)
    forward = functional.pad(pairs, (0, _spectrum_width(dim) - pairs.shape[1]))
    # Each frequency but the constant and the alternating one also stands for its conjugate.
    shares = 1 + (torch.arange(forward.shape[1], device=device) // 2 * 2 % dim != 0)
    return forward.to(dtype), (forward * shares / dim).T.to(dtype)


# What is kept during inference must serve a later backward pass.
_kept_matrices = functools.lru_cache(maxsize=8)(torch.inference_mode(False)(_fourier_matrices))
