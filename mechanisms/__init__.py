"""Who is shown and who pays: pure functions of a block of auctions."""
