"""Weekly flu, COVID and RSV forecasts for the CDC's hubs."""
