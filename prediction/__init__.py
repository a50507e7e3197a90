"""CTR and CVR models and their training."""
