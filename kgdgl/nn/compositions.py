"""CompGCN's compositions φ, each in the form that lets messages be summed before W is applied."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.ops.composition import Composition
from kgdgl.ops.products import product


class Form(ABC):
    """φ(h, z) W = kernel(*operands(h, z)) folded(W), for vectors of d values and W of [..., d, out]."""

    kernel: Composition

    def operands(self, nodes: Tensor, relations: Tensor) -> tuple[Tensor, Tensor]:
        return nodes, relations

    def folded(self, weight: Tensor) -> Tensor:
        return weight

    @abstractmethod
    def loop(self, nodes: Tensor, relation: Tensor, weight: Tensor) -> Tensor:
        """φ(nodes, relation) W for one relation, as a single matrix product."""

    @abstractmethod
    def neutral(self, dim: int) -> Tensor:
        """A relation vector under which a message holds its node's values, in some order."""

    @abstractmethod
    def spread(self, dim: int) -> float:
        """A standard deviation for new relation vectors that leaves a message about as large as its node."""


class Subtraction(Form):
    kernel = Composition.DIFFERENCE

    def loop(self, nodes: Tensor, relation: Tensor, weight: Tensor) -> Tensor:
        return product(nodes, weight).sub_(relation @ weight)

    def neutral(self, dim: int) -> Tensor:
        return torch.zeros(dim)

    def spread(self, dim: int) -> float:
        return dim**-0.5


class Multiplication(Form):
    kernel = Composition.PRODUCT

    def loop(self, nodes: Tensor, relation: Tensor, weight: Tensor) -> Tensor:
        return product(nodes, relation[:, None] * weight)

    def neutral(self, dim: int) -> Tensor:
        return torch.ones(dim)

    def spread(self, dim: int) -> float:
        return 1.0


class Correlation(Form):
    """Works on spectra, with the inverse transform folded into W."""

    kernel = Composition.CORRELATION

    def operands(self, nodes: Tensor, relations: Tensor) -> tuple[Tensor, Tensor]:
        fourier = _fourier_matrix(nodes.shape[1], nodes).to(nodes.dtype)
        return product(nodes, fourier), relations @ fourier

    def folded(self, weight: Tensor) -> Tensor:
        dim = weight.shape[-2]
        frequency = torch.arange(_spectrum_width(dim), device=weight.device) // 2
        # Each frequency but the constant and the alternating one also stands for its conjugate.
        shares = 1 + (2 * frequency % dim != 0)
        return (_fourier_matrix(dim, weight) * shares / dim).T.to(weight.dtype) @ weight

    def loop(self, nodes: Tensor, relation: Tensor, weight: Tensor) -> Tensor:
        shifts = torch.cat([relation, relation[:-1]]).unfold(0, len(relation), 1)
        return product(nodes, shifts @ weight)

    def neutral(self, dim: int) -> Tensor:
        return torch.eye(1, dim)[0]

    def spread(self, dim: int) -> float:
        return dim**-0.5


COMPOSITIONS: dict[str, Form] = {"sub": Subtraction(), "mult": Multiplication(), "corr": Correlation()}


def _spectrum_width(dim: int) -> int:
    """Room for dim // 2 + 1 complex values, padded so that rows start on a cache line."""
    return (dim // 2 // 8 + 1) * 16


def _fourier_matrix(dim: int, like: Tensor) -> Tensor:
    """[dim, width]: a row times it is the row's real FFT, as (real, imaginary) pairs and then zeros."""
    identity = torch.eye(dim, dtype=torch.promote_types(like.dtype, torch.float32), device=like.device)
    pairs = torch.view_as_real(torch.fft.rfft(identity)).flatten(1)
    return functional.pad(pairs, (0, _spectrum_width(dim) - pairs.shape[1]))
