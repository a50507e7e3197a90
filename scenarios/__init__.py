"""The scenario schema, its loader, the registry of names and the bundled scenarios."""
