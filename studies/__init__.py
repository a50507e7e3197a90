"""Questions put to a market: replications, their estimates and their saved results."""
