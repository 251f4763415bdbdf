"""The Python API: strings in, data frames out. `tapestry_ops` itself exports its names."""
