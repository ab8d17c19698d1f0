"""Train the classifier of digits.toml, and write its files beside this script.

The images are the "Optical Recognition of Handwritten Digits" data of E. Alpaydin and C. Kaynak
(UCI Machine Learning Repository, CC BY 4.0), as scikit-learn ships them.
"""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

import ridgemc

here = Path(__file__).parent
images, labels = load_digits(return_X_y=True)
training, held_out, training_labels, held_out_labels = train_test_split(
    (images / 16).astype(np.float32), labels, test_size=0.3, random_state=0
)
model = MLPClassifier([1024], max_iter=500, random_state=0).fit(training, training_labels)
print(f"held-out accuracy: {model.score(held_out, held_out_labels):.3f}")

(a, v), (c, bias) = model.coefs_, model.intercepts_
ridgemc.Network(a.T, c, v, "relu", bias=bias).save(here / "network.npz")
np.save(
    here / "held_out.npy", held_out.astype(np.float16)
)  # sixteenths are exact in half precision
np.save(here / "training.npy", training.astype(np.float16))
