"""`ridgemc status`."""

import typer

from ridgemc.cli.options import StoreArgument
from ridgemc.common.labels import dimension_name

_LISTED = 20


def status(store: StoreArgument) -> None:
    """Show what is done, missing and damaged, also during a run. Exits 0 only if all is well.

    \b
    Example:
      ridgemc status relu.zarr
    """
    import numpy as np

    from ridgemc.store import reading
    from ridgemc.store.locations import storage_at

    snapshot, described = reading.inspect(storage_at(store))
    header = snapshot.results.header
    finished = snapshot.results.finished()
    whole_trials = np.asarray(finished.all(axis=-1))
    networks = f"{finished.sum():,} of {finished.size:,} networks"
    print(f"done     {networks}, in {whole_trials.sum():,} whole trials")

    missing = []
    for index in np.argwhere(~(whole_trials.all(axis=-1) & described)).tolist():
        labels = [
            f"{dim}={values[i]}"
            for (dim, values), i in zip(header.swept.items(), index, strict=True)
        ]
        labels += [
            f"{dimension_name(key)}={values[index[0]]}"
            for key, values in header.listed.items()
            if values[index[0]] is not None
        ]
        lacking = int((~whole_trials[tuple(index)]).sum())
        what = f"{lacking:,} of {header.trials:,} trials" if lacking else "the case's own values"
        missing.append(" ".join([what, *(["in", *labels] if labels else [])]))
    damaged = snapshot.damaged
    for title, lines in (("missing", missing), ("damaged", damaged)):
        more = [f"and {len(lines) - _LISTED:,} more"] * (len(lines) > _LISTED)
        print(f"{title}  " + "\n         ".join(lines[:_LISTED] + more or ["nothing"]))
    if missing or damaged:
        print("Unless a run is under way, run the workflow again to complete the store.")
        raise typer.Exit(1)
