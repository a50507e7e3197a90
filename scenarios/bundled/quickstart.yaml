name: GSP against VCG, first price and a higher reserve
description: Shops that maximize profit and autobidders that maximize value, all with budgets, compete for three slots.
seed: 1
warmup_days: 8
days: 16
rounds_per_day: 24
replications: 6
traffic: {requests_per_day: 100000, profile: daily}
page: {slots: [1.0, 0.6, 0.3]}
users:
  response: {type: learned, ctr: 0.03, cvr: 0.05}
prediction: esmm
advertisers:
  shops:
    count: 15
    objective: utility
    value: {dist: lognormal, mean: 20, sd: 6}
    daily_budget: {dist: lognormal, mean: 1000, sd: 500}
  autobidders:
    count: 15
    objective: value
    value: {dist: lognormal, mean: 25, sd: 8}
    target_roas: {dist: uniform, low: 1.25, high: 2}
    daily_budget: {dist: lognormal, mean: 1000, sd: 500}
mechanism: {type: gsp, reserve: 0.1}
variants:
  vcg: {mechanism.type: vcg}
  first_price: {mechanism.type: first_price}
  higher_reserve: {mechanism.reserve: 1.0}
