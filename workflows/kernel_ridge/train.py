"""Fit the model of kernel_ridge.toml, and write its files beside this script.

The patients are the diabetes data of Efron, Hastie, Johnstone and Tibshirani ("Least Angle
Regression", 2004), as scikit-learn ships them.
"""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

LENGTH_SCALE = 4

here = Path(__file__).parent
data = load_diabetes()
training, held_out, training_y, held_out_y = train_test_split(
    scale(data.data), scale(data.target), test_size=0.3, random_state=0
)
model = KernelRidge(alpha=1, kernel="rbf", gamma=1 / (2 * LENGTH_SCALE**2))
model.fit(training, training_y)
print(f"held-out R²: {model.score(held_out, held_out_y):.3f}")

np.savez(here / "model.npz", centres=model.X_fit_, coefficients=model.dual_coef_)
header = ",".join(data.feature_names)
np.savetxt(here / "held_out.csv", held_out, "%.8f", ",", header=header, comments="")
