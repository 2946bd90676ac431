"""One model per asset, on Dask."""
