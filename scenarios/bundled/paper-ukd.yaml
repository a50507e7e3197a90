name: UKD against ESMM and the propensity baselines
description: Those who click are likelier to buy, for reasons seen and unseen. Bids are truthful.
seed: 1
warmup_days: 0
days: 4
rounds_per_day: 6
replications: 4
traffic: {requests_per_day: 250000, candidates: 20}
page: {slots: [1.0, 0.6, 0.3]}
users:
  response: {type: structural, ctr: 0.04, cvr: 0.05, correlation: 0.6, hidden_cause: 0.1}
prediction:
  type: esmm
  pilot_requests: 300000
  steps: 400
  regularization: 20
  calibrate_ads: false   # or the long calibration pilot would teach every model each ad's rates
advertisers:
  shops:
    count: 100
    bidder: truthful
    value: {dist: lognormal, mean: 20, sd: 6}
mechanism: vcg
variants:
  clicks_only: {prediction.type: clicks_only}
  joint: {prediction.type: joint}
  ips: {prediction.type: ips, prediction.most_weight: 2}
  doubly_robust: {prediction.type: doubly_robust, prediction.most_weight: 2}
  ukd: {prediction.type: ukd, prediction.distillation: 2}
  oracle: {prediction: oracle}
