"""Pinned ensembles: what they may train on, their bundles and their predictions."""
