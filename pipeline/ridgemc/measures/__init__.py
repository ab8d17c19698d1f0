"""Measures Γ on neurons, one to a file. Each file also defines its `[measure]` table."""

from ridgemc.measures.algebra import SumSpec
from ridgemc.measures.atoms import AtomsSpec
from ridgemc.measures.base import KINDS, Measure, MeasureSpec
from ridgemc.measures.convolution import ConvolutionSpec
from ridgemc.measures.dirichlet import DirichletSpec
from ridgemc.measures.factory import FactorySpec
from ridgemc.measures.fourier import FourierSpec
from ridgemc.measures.gaussian import GaussianSpec
from ridgemc.measures.hinge import HingeSpec
from ridgemc.measures.ridgelet import RidgeletSpec

__all__ = ["KINDS", "Measure", "MeasureSpec"]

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
