"""Figures and HTML pages, made from saved results alone."""
