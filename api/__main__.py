from auctionlab.cli import main

main()
