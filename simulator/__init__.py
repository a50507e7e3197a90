"""The market: its clock, traffic, users, exchange and ledger."""
