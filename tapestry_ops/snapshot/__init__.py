"""What a model may see of the archive: everything known at one instant, and nothing later."""
