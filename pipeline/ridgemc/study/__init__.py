"""From a workflow to stored results: schema, plan, Dask graphs, clusters, the run loop."""
