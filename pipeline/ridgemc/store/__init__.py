"""The Zarr format: create, commit, extend, open."""
