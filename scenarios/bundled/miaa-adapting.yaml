name: MIAA against advertisers who adapt
description: One ad in a feed. Shops maximize profit, and autobidders maximize value at a target return on spend.
seed: 1
warmup_days: 4
days: 12
rounds_per_day: 12
replications: 4
traffic: {requests_per_day: 200000, candidates: 4}
page:
  slots: [1.0, 0.8, 0.65, 0.55]
  feed:
    organic_gmv: {dist: uniform, low: 3.5, high: 6}
users:
  response: {type: learned, ctr: 0.03, cvr: 0.05}
prediction: esmm
advertisers:
  shops:
    count: 10
    objective: utility
    value: {dist: lognormal, mean: 15, sd: 8, per: request}
    order_value: {dist: uniform, low: 40, high: 80}
  autobidders:
    count: 10
    objective: value
    value: {dist: lognormal, mean: 20, sd: 8, per: request}
    order_value: {dist: uniform, low: 40, high: 80}
    target_roas: {dist: uniform, low: 1.25, high: 2}
    daily_budget: {dist: lognormal, mean: 1000, sd: 500}
objective: {revenue: 1, gmv: 0.5}
mechanism: fixed_position
variants:
  dynamic_position: {mechanism: dynamic_position}
  ias: {mechanism: ias}
  miaa: {mechanism: miaa}
  miaa, GMV at 0.1: {mechanism: miaa, objective.gmv: 0.1}
  miaa, GMV at 2: {mechanism: miaa, objective.gmv: 2}
  miaa, retrained: {mechanism: {type: miaa, retrain_every_days: 4}}
