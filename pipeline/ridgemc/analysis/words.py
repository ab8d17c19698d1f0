"""Keys and values as a reader of a figure or a table should see them."""

from collections.abc import Mapping

from ridgemc.analysis.curves import label_text
from ridgemc.common.labels import dimension_name
from ridgemc.errors import InputError, suggestion

_KEYS = {
    "measure_dim": "dimension",
    "inputs_dim": "dimension",
    "measure_kind": "measure",
    "inputs_kind": "input set",
    "inputs_count": "number of inputs",
    "fit_count": "fitting points",
    "fit_pool": "pool size",
    "fit_ridge": "ridge",
    "measure_nu": "smoothness ν",
    "measure_bias_std": "standard deviation of the bias",
    "search_sup": "searched",
}


class Words:
    """With the user's own `labels`, each of which must come up."""

    def __init__(self, labels: Mapping[str, str] | None = None) -> None:
        self._labels = {
            dimension_name(label_text(name)): text for name, text in (labels or {}).items()
        }
        self._asked: dict[str, str] = {}

    def given(self, name: str) -> str | None:
        self._asked[dimension_name(name)] = name
        text = self._labels.get(dimension_name(name))
        return None if text is None else label_text(text)

    def key(self, key: str) -> str:
        plain = _KEYS.get(key) or key.removeprefix("measure_").replace("_", " ")
        return self.given(key) or label_text(plain)

    def value(self, value: object) -> str:
        return self.given(text := label_text(value)) or text

    def check_all_used(self) -> None:
        for name in self._labels.keys() - self._asked.keys():
            raise InputError(
                f"labels: nothing here is called {name!r}; {suggestion(name, self._asked.values())}"
            )

    def has_used(self, name: str) -> bool:
        return dimension_name(label_text(name)) in self._asked
