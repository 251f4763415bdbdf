"""A user's settings, archive and bundles, and the forecast of one round."""
