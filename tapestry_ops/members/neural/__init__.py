"""Features, networks, losses and packed training. Nothing here touches a file."""
