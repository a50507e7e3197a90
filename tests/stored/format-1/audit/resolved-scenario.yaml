format: 1
name: Stored
description: ''
seed: 1
warmup_days: 1
days: 2
rounds_per_day: 6
replications: 2
traffic: {requests_per_day: 3000.0, profile: daily, weekly: null, shock: null, candidates: all}
page:
  slots: [1.0, 0.6, 0.3]
  feed: null
users:
  count: 500
  profiles: 64
  segments: 4
  activity_ratio: 10
  response: {type: structural, ctr: 0.1, cvr: 0.2, hidden_cause: 0, neighbours: 0, user_sd: 0.4, ad_sd: 0.35, 
      match_sd: 0.5, correlation: 0.3}
  conversion_delay: null
  conversion_shock: null
  fatigue: null
prediction: {type: oracle, ctr_bias: 1, cvr_bias: 1, ctr_noise: 0, cvr_noise: 0, calibrate: true, 
    calibrate_ads: true}
advertisers:
  shops:
    count: 4
    names: null
    role: null
    objective: utility
    value: {dist: lognormal, per: advertiser, mean: 4.0, sd: 1.5}
    order_value: null
    daily_budget: {dist: uniform, per: advertiser, low: 20.0, high: 120.0}
    target_roas: null
    target_cpa: null
    target_cpc: null
    quality: 1
    bidder: {type: best_response, start: 1, speed: 1}
    reacts_every: 1
    value_noise: 0
    multipliers: one
    required_return: 1
    entry: null
    exit: null
    budget_response: null
  autos:
    count: 4
    names: null
    role: null
    objective: value
    value: {dist: lognormal, per: advertiser, mean: 4.0, sd: 1.5}
    order_value: null
    daily_budget: {dist: uniform, per: advertiser, low: 20.0, high: 120.0}
    target_roas: 1.5
    target_cpa: null
    target_cpc: null
    quality: 1
    bidder: {type: dual, start: null, speed: 1}
    reacts_every: 1
    value_noise: 0
    multipliers: one
    required_return: 1
    entry: null
    exit: null
    budget_response: null
bundles: null
mechanism: {type: gsp, reserve: 0.05}
objective: {revenue: 1, clicks: 0, orders: 0, gmv: 0}
schedule: []
variants:
  vcg: {mechanism.type: vcg}
sweep: null
search: null
robustness: null
precision: null
experiment: null
