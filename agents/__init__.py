"""Advertisers and their bidding rules."""
