"""Fitting a market to a log."""
