"""Regenerate the paper's table from the ready workflows: `python benchmarks/paper.py`.

The paper's figures come from 10 or 20 trials, so ours, from 200, should be within a factor of 1.6
of them, with slopes within 0.05 of −1/2.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

import ridgemc

WORKFLOWS = Path(__file__).parents[1] / "workflows"
TRIALS = 200

# Mean sup error at N = 4 and N = 4096, and the slope, by workflow and size.
PAPER = {
    "relu": {
        10: (0.41, 0.011, -0.53),
        100: (0.37, 0.012, -0.50),
        1000: (0.42, 0.011, -0.51),
        10000: (0.32, 0.010, -0.50),
    },
    "ridgelet": {10: (11.9, 0.46, -0.47), 100: (11.6, 0.43, -0.48), 1000: (12.8, 0.36, -0.52)},
    "dirichlet": {
        64: (1.0e-4, 1.2e-5, -0.31),
        512: (1.4e-4, 3.6e-6, -0.53),
        4096: (8.9e-5, 2.9e-6, -0.50),
    },
}
# The paper's reference for 64 nodes is too coarse, and its curve levels off. Ours must not.
JUDGED_BY = {("dirichlet", 64): 512}


class Row(NamedTuple):
    size: int
    ours: tuple[float, float, float]
    theirs: tuple[float, float, float]
    agrees: bool


def compare(name):
    table = ridgemc.Workflow.load(WORKFLOWS / f"{name}.toml").resolved() | {"trials": TRIALS}
    means = ridgemc.run(ridgemc.Workflow(**table)).sup_error.mean("trial")
    rows = []
    for (size, theirs), curve in zip(PAPER[name].items(), means.values, strict=True):
        slope = np.polyfit(np.log(means.width), np.log(curve), 1)[0]
        standard = PAPER[name][JUDGED_BY.get((name, size), size)]
        factors = np.exp(abs(np.log(curve[[0, -1]] / standard[:2])))
        agrees = factors.max() < 1.6 and abs(slope + 0.5) < 0.05
        rows.append(Row(size, (curve[0], curve[-1], slope), theirs, bool(agrees)))
    return rows


def main():
    print("| workflow | size | N = 4 | paper | N = 4096 | paper | slope | paper | agrees |")
    print("|---|" + "--:|" * 7 + "---|")
    rows = [(name, row) for name in PAPER for row in compare(name)]
    for name, row in rows:
        pairs = zip(row.ours, row.theirs, (".3g", ".3g", ".2f"), strict=True)
        cells = " | ".join(f"{ours:{form}} | {theirs:{form}}" for ours, theirs, form in pairs)
        print(f"| {name} | {row.size} | {cells} | {'yes' if row.agrees else 'NO'} |")
    return 0 if all(row.agrees for _, row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
