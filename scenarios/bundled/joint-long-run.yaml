# Which joint auction earns most once retailers and brands have adapted their bids and their partners?
name: Joint auctions in the long run
seed: 1
warmup_days: 15
days: 30
rounds_per_day: 8
replications: 4
traffic: {requests_per_day: 10000}
page: {slots: [0.5, 0.3, 0.15]}
users:
  response: {type: constant, ctr: 1, cvr: 1}
prediction: oracle
advertisers:
  retailers:
    role: retailer
    count: 4
    value: {dist: uniform, low: 0, high: 1, per: request}
  big_brands:
    role: brand
    count: 3
    value: {dist: uniform, low: 0, high: 1, per: request}
  small_brands:
    role: brand
    count: 3
    value: {dist: uniform, low: 0, high: 0.4, per: request}
bundles: {type: formed, solo: true, most_partners: 3}
mechanism: gsp
variants:
  vcg: {mechanism: vcg}
  optimal: {mechanism: myerson}
  jregnet: {mechanism: jregnet}
  retailers_alone: {bundles: none}
