"""The stored errors, and the words that say over what each one was taken."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple


class Metric(NamedTuple):
    title: str
    reference: str  # the variable that holds the norm of f; with "_error", of its uncertainty
    meaning: str
    norm: str  # what `reference` is
    setting: str = ""  # the workflow's key that asks for it, unless every case has it
    representation: str = ""  # the variable that holds this error of Γ's own integral


_LARGEST_VALUE = "the maximum of ‖f‖ over {inputs}"
METRICS = {
    "sup_error": Metric(
        "sup error",
        "reference_sup",
        "the maximum over {inputs}, a lower bound on the supremum",
        _LARGEST_VALUE,
        representation="representation_sup_error",
    ),
    "l2_error": Metric(
        "L² error",
        "reference_l2",
        "the root mean square over {inputs}",
        "the root mean square of ‖f‖ over {inputs}",
        representation="representation_error",
    ),
    "sup_searched": Metric(
        "searched sup error",
        "reference_sup",
        "the worst found by a search of the whole set, a lower bound on the supremum",
        _LARGEST_VALUE,
        setting="search_sup",
        representation="representation_sup_error",
    ),
    "sup_certified": Metric(
        "certified sup error",
        "reference_sup",
        "a proved upper bound on the supremum over the whole set, in the certified trials",
        _LARGEST_VALUE,
        setting="certify",
        representation="representation_sup_error",
    ),
}
CERTIFIED = "sup_certified"
SUPREMA = (CERTIFIED, "sup_searched", "sup_error")  # the measures of the supremum, strongest first
STRONGEST = "sup"  # in place of a metric's name: the first of `SUPREMA` that each case has
HELD_OUT = "held-out"  # rows of a target's data


def metrics_in(results: Any) -> dict[str, Metric]:
    """The errors that a Dataset holds: those above, and any variable that has a `title`."""
    variables = {name: results.variables[name] for name in getattr(results, "data_vars", ())}
    found = {name: metric for name, metric in METRICS.items() if name in variables}
    for name, variable in variables.items():
        if "title" in (attrs := variable.attrs) and name not in found:
            like = METRICS["l2_error" if attrs.get("reference") == "reference_l2" else "sup_error"]
            words = attrs.get("long_name", attrs["title"]).replace("{", "{{").replace("}", "}}")
            found[name] = like._replace(
                title=attrs["title"], meaning=words, setting=attrs.get("key", ""), representation=""
            )
    return found


def reading_order(name: str) -> tuple[int, str]:
    known = [*SUPREMA, *METRICS, name]
    return known.index(name), name


class Inputs(NamedTuple):
    """The points on which one case was measured."""

    size: int | None
    origin: str  # "sampled" from a set, "given" by the user, or `HELD_OUT`
    fit_overlap: int | None  # how many of them are fitting points too


def meaning(metric: Metric, inputs: Collection[Inputs]) -> str:
    """What a metric is in cases with these inputs."""
    return metric.meaning.format(inputs=_inputs_text(inputs))


def norm_meaning(metric: Metric, inputs: Collection[Inputs]) -> str:
    """What a relative error is divided by."""
    return metric.norm.format(inputs=_inputs_text(inputs))


def overlap_text(inputs: Collection[Inputs]) -> str:
    """How many measured inputs the fits saw. Empty where nothing is fitted, or it is unknown."""
    fitted = [each for each in inputs if each.fit_overlap is not None]
    overlap = _range_text(each.fit_overlap for each in fitted)
    total = _range_text(each.size for each in fitted)
    return (
        overlap
        and f"Measured inputs that are also fitting points: {overlap}{total and ' of '}{total}"
    )


def _inputs_text(inputs: Collection[Inputs]) -> str:
    origins = {each.origin for each in inputs}
    noun = "row" if origins == {HELD_OUT} else "input"
    if any(each.size is None for each in inputs):
        return "the held-out rows" if noun == "row" else "the given inputs"
    count = _range_text(each.size for each in inputs)
    return f"{count} {' or '.join(sorted(origins))} {noun}{'s' * (count != '1')}"


def _range_text(counts: Iterable[int | None]) -> str:
    known = sorted({count for count in counts if count is not None})
    return " to ".join(map(str, known if len(known) <= 2 else [known[0], known[-1]]))
