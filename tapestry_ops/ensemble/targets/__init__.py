"""The hubs' outputs beyond weekly quantiles, as arrays: samples, horizon -1, rate change and peaks."""
