"""Write the table of diabetes.toml beside this script.

The patients are the diabetes data of Efron, Hastie, Johnstone and Tibshirani ("Least Angle
Regression", 2004), as scikit-learn ships them, in their own units.
"""

from pathlib import Path

from sklearn.datasets import load_diabetes

table = load_diabetes(as_frame=True, scaled=False).frame.rename(columns={"target": "progression"})
table.to_csv(Path(__file__).parent / "patients.csv", index=False, float_format="%g")
