"""The small print under a figure: over what its errors were taken, and what it lacks."""

from collections.abc import Mapping

from ridgemc.analysis.cases import completeness
from ridgemc.analysis.curves import Curves, label_text
from ridgemc.analysis.metrics import Inputs, meaning, norm_meaning, overlap_text


def caption(studies: Mapping[str, Curves], relative: bool) -> list[str]:
    """One line for each thing to say. It names the store, unless it holds for all of them."""
    stores: dict[str, list[str]] = {}
    for name, curves in studies.items():
        for line in _statements(curves, relative):
            stores.setdefault(line, []).append(label_text(name))
    lines = [
        line if len(names) == len(studies) else f"{', '.join(names)}: {line}"
        for line, names in stores.items()
    ]
    if len({metric for curves in studies.values() for metric in curves.names.tolist()}) > 1:
        lines.insert(0, "The curves are not measured alike: a search finds larger errors.")
    for name, curves in studies.items():
        if state := completeness(curves.results):
            lines.append(": ".join(filter(None, [label_text(name), state])))
    return lines


def _statements(curves: Curves, relative: bool) -> list[str]:
    inputs: dict[str, set[Inputs]] = {}
    for metric, each in zip(curves.names.tolist(), curves.inputs, strict=True):
        inputs.setdefault(metric, set()).add(each)
    lines = []
    for metric, own in sorted(inputs.items(), key=lambda item: not curves.kinds[item[0]].setting):
        setting = curves.kinds[metric].setting
        where = f"With {setting}, the" if setting else "Otherwise the"
        words = meaning(curves.kinds[metric], own)
        lines.append(f"{where if len(inputs) > 1 else 'The'} error is {words}.")
    if relative:
        norm = norm_meaning(curves.kinds[curves.names[0]], set(curves.inputs))
        lines.append(f"It is divided by {norm}.")
    if any(each.fit_overlap for each in curves.inputs):
        lines.append(f"{overlap_text(set(curves.inputs))}.")
    return lines
