"""From a forecast to the rows of a hub's file: quantiles, samples, rate change and peaks."""
