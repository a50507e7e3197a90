# Setting D of "Joint Auction in the Online Advertising Market" (KDD 2024), at truthful bids.
# Run `auctionlab audit` on it too: what a network earns above the optimum is bought with regret.
name: JRegNet against its baselines and the optimum
seed: 1
warmup_days: 0
days: 2
rounds_per_day: 4
replications: 4
traffic: {requests_per_day: 50000}
page: {slots: [0.5, 0.3, 0.15]}
users:
  response: {type: constant, ctr: 1, cvr: 1}
prediction: oracle
advertisers:
  retailers:
    role: retailer
    count: 4
    bidder: truthful
    value: {dist: uniform, low: 0, high: 1, per: request}
  brands:
    role: brand
    count: 5
    bidder: truthful
    value: {dist: uniform, low: 0, high: 1, per: request}
bundles: uniform_count
mechanism: vcg
variants:
  optimal: {mechanism: myerson}
  jregnet: {mechanism: jregnet}
  regretnet: {mechanism: regretnet}
  iregnet: {mechanism: iregnet}
