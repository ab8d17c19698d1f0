"""A study that is interrupted, resumed, extended and exported."""

from contextlib import suppress

import numpy as np
import xarray as xr

import plain
import ridgemc


class Life:
    """A workflow that grows, and its store."""

    def __init__(self, table, store, folder="."):
        self.table, self.store, self.folder = table, store, folder

    @property
    def workflow(self):
        return ridgemc.Workflow(self.folder, **self.table)

    def interrupt(self, reports):
        """After so many reports of progress, which come as jobs end."""
        countdown = iter(range(reports))

        def progress(share):
            if next(countdown, None) is None:
                raise KeyboardInterrupt

        with suppress(KeyboardInterrupt):
            ridgemc.run(self.workflow, self.store, workers=1, progress=progress)

    def finish(self):
        returned, fresh = ridgemc.run(self.workflow, self.store), ridgemc.run(self.workflow)
        assert fresh.l2_error.notnull().all()
        rounding = 1000 * float(fresh.rounding_error.max())
        plainly = xr.open_zarr(self.store).load()
        for found in (returned, ridgemc.open(self.store), plainly.sortby(list(plainly.indexes))):
            xr.testing.assert_allclose(found, fresh, rtol=1e-12, atol=rounding)
        return fresh

    def export(self, results, choose):
        cell = {dim: choose(results[dim].values.tolist()) for dim in results.l2_error.dims}
        stored, case = results.sel(cell), cell.copy()
        paths = {name: self.store.with_name(f"{name}.npz") for name in ("output", "inputs")}
        numbers = {"width": case.pop("width"), "trial": case.pop("trial")}
        ridgemc.export(self.store, case=case, workflow=self.workflow, **numbers, **paths)
        arrays, given = map(plain.arrays_of, paths.values())
        sup, l2, scale = plain.errors(arrays, given["x"], given["reference"])
        rounding = 1000 * np.finfo(self.table.get("precision", float)).eps * scale
        assert abs(sup - stored.sup_error) <= rounding
        assert abs(l2 - stored.l2_error) <= rounding
