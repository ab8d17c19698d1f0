"""Measures Γ on neurons, one to a file. Each file also defines its `[measure]` table."""

from ridgemc.measures.algebra import SumSpec
from ridgemc.measures.atoms import AtomsSpec
from ridgemc.measures.base import KINDS, Measure, MeasureSpec
from ridgemc.measures.convolution import Convolution, ConvolutionSpec
from ridgemc.measures.dirichlet import Dirichlet, DirichletSpec
from ridgemc.measures.factory import FactorySpec
from ridgemc.measures.fourier import Fourier, FourierSpec
from ridgemc.measures.gaussian import GaussianSpec
from ridgemc.measures.hinge import Hinge, HingeSpec
from ridgemc.measures.ridgelet import Ridgelet, RidgeletSpec

__all__ = [
    "KINDS",
    "Convolution",
    "Dirichlet",
    "Fourier",
    "Hinge",
    "Measure",
    "MeasureSpec",
    "Ridgelet",
]

KINDS.update(
    gaussian=GaussianSpec,
    atoms=AtomsSpec,
    ridgelet=RidgeletSpec,
    dirichlet=DirichletSpec,
    convolution=ConvolutionSpec,
    fourier=FourierSpec,
    hinge=HingeSpec,
    sum=SumSpec,
    python=FactorySpec,
)
