# The switch comes on day 4, so the report shows the windfall and how fast shading takes it back.
name: A move from second to first price
seed: 1
warmup_days: 8
days: 24
replications: 6
traffic: {requests_per_day: 60000, profile: daily, candidates: 6}
page: {slots: [1.0]}
users:
  response: {type: learned, ctr: 0.03, cvr: 0.05}
  conversion_delay: {mean_days: 1, shape: 0.7}
prediction: esmm
advertisers:
  trading_desks:
    count: 10
    objective: utility
    value: {dist: lognormal, mean: 20, sd: 6}
  small_shops:
    count: 6
    objective: utility
    value: {dist: lognormal, mean: 18, sd: 6}
    reacts_every: 12
  autobidders:
    count: 8
    objective: value
    value: {dist: lognormal, mean: 25, sd: 8}
    target_cpa: 14
    daily_budget: 200
mechanism: {type: vcg, reserve: 0.05}
variants:
  first_price:
    schedule:
      - {day: 4, set: {mechanism.type: first_price}}
