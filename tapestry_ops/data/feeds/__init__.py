"""Sources of releases other than the hubs: data.cdc.gov, FluView, Kinsa and FluSurv-NET."""
