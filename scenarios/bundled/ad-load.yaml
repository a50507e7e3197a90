# More slots earn more on the first day. Over weeks, users click less and visit less.
name: An ad load that wears users out
seed: 1
warmup_days: 21
days: 42
replications: 4
traffic: {requests_per_day: 50000, profile: daily, weekly: [1, 1, 1, 1, 0.95, 0.85, 0.9]}
page: {slots: [1.0, 0.6]}
users:
  count: 20000
  response: {type: learned, ctr: 0.03, cvr: 0.05}
  fatigue: {clicks: 0.006, visits: 0.006, half_life_days: 5}
prediction: esmm
advertisers:
  shops:
    count: 12
    objective: utility
    value: {dist: lognormal, mean: 20, sd: 6}
  autobidders:
    count: 12
    objective: value
    value: {dist: lognormal, mean: 25, sd: 8}
    target_roas: 1.5
mechanism: {type: gsp, reserve: 0.1}
variants:
  three_slots: {page.slots: [1.0, 0.6, 0.35]}
  six_slots: {page.slots: [1.0, 0.6, 0.35, 0.2, 0.12, 0.08]}
