name: The best reserve, and whether it stays the best
seed: 1
warmup_days: 6
days: 12
replications: 4
traffic: {requests_per_day: 30000, profile: daily, candidates: 4}
page: {slots: [1.0, 0.6]}
users:
  response: {type: learned, ctr: 0.03, cvr: 0.05}
prediction: esmm
advertisers:
  shops:
    count: 18
    objective: utility
    value: {dist: lognormal, mean: 20, sd: 6}
  autobidders:
    count: 6
    objective: value
    value: {dist: lognormal, mean: 25, sd: 8}
    target_roas: 1.5
mechanism: {type: gsp, reserve: 0.05}
sweep:
  mechanism.reserve: [0.2, 0.4, 0.6, 0.8, 1.1]
  mechanism.squashing: [0.6, 1]
search:
  maximize: revenue
  over:
    mechanism.reserve: {low: 0.05, high: 1.2}
  guardrails:
    welfare: {min: -0.01}
  evaluations: 12
robustness: {market_draws: 2}
