# Run with: auctionlab plan ab-plan
name: Planning a test of a higher reserve
seed: 1
warmup_days: 14
days: 28
replications: 8
traffic:
  requests_per_day: 20000
  profile: daily
  weekly: [1, 1, 1, 1, 0.95, 0.85, 0.9]
  shock: {sd: 0.05, persistence: 0.5}
  candidates: 6
page: {slots: [1.0, 0.6]}
users:
  count: 30000
  response: {type: learned, ctr: 0.05, cvr: 0.05}
  conversion_delay: {mean_days: 1, max_days: 10}
  conversion_shock: {sd: 0.05}
prediction: esmm
advertisers:
  shops:
    count: 18
    objective: utility
    value: {dist: lognormal, mean: 20, sd: 6}
    daily_budget: {dist: lognormal, mean: 300, sd: 150}
  autobidders:
    count: 12
    objective: value
    value: {dist: lognormal, mean: 25, sd: 8}
    target_roas: 1.5
    daily_budget: {dist: lognormal, mean: 200, sd: 100}
mechanism: {type: gsp, reserve: 0.05}
variants:
  higher_reserve: {mechanism.reserve: 0.9}
experiment:
  treatment: higher_reserve
  metric: revenue
  guardrails: [clicks, conversions]
  designs:
    - user_split
    - budget_split
    - advertiser_split
    - {type: switchback, block_hours: 6, washout_hours: 1}
  days: [7, 14, 21, 28]
  trials: 200
  cuped: true
