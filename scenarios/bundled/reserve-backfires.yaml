# Autobidders already spend all that their targets allow. A reserve raises the price of cheap clicks,
# so they bid less for the rest, and the clicks that it prices out are simply lost.
name: A reserve that gains in a replay and loses in the long run
seed: 1
warmup_days: 8
days: 16
replications: 6
traffic: {requests_per_day: 60000, profile: daily, candidates: 4}
page: {slots: [1.0, 0.6]}
users:
  response: {type: learned, ctr: 0.03, cvr: 0.05}
prediction: esmm
advertisers:
  autobidders:
    count: 16
    objective: value
    value: {dist: lognormal, mean: 25, sd: 8}
    target_roas: 1.25
mechanism: {type: gsp, reserve: 0.05}
variants:
  higher_reserve: {mechanism.reserve: 0.9}
