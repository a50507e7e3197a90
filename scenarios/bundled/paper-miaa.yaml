# The public setting of Li et al. (SIGIR 2024): 2 candidate ads, 3 organic items, bids U[0.5, 1], GMV per
# click U[3.5, 6] for organic items and U[2, 4] for ads, and revenue + 0.5 × GMV. Every click converts, so
# values are per click. The paper's clicks come from Avito's logs, and these from the synthetic feed.
name: MIAA in its paper's setting
description: One ad among three organic items, at truthful bids. The arm "optimal" is an oracle that reads the true rates.
seed: 1
warmup_days: 0
days: 2
rounds_per_day: 2
replications: 8
traffic: {requests_per_day: 250000, candidates: 2}
page:
  slots: [1.0, 0.8, 0.65, 0.55]
  feed:
    organic_gmv: {dist: uniform, low: 3.5, high: 6}
users:
  profiles: 4096
  response: {type: structural, ctr: 0.03, cvr: 1}
prediction: esmm
advertisers:
  ads:
    count: 40
    bidder: truthful
    value: {dist: uniform, low: 0.5, high: 1, per: request}
    order_value: {dist: uniform, low: 2, high: 4}
objective: {revenue: 1, gmv: 0.5}
mechanism: {type: fixed_position, position: 2}
variants:
  dynamic_position: {mechanism: dynamic_position}
  score_weighted_vcg: {mechanism: score_weighted_vcg}
  ias: {mechanism: ias}
  miaa: {mechanism: miaa}
  optimal: {mechanism: optimal}
