"""The shared vocabulary: weeks, locations, signals, panels and quantiles."""
