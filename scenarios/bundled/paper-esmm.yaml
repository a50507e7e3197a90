name: ESMM against a CVR model trained on clicks only
description: Conversions are sparse, and the platform sees only ids and click histories. Bids are truthful.
seed: 1
warmup_days: 0
days: 4
rounds_per_day: 6
replications: 4
traffic: {requests_per_day: 250000, candidates: 20}
page: {slots: [1.0, 0.6, 0.3]}
users:
  response: {type: structural, ctr: 0.04, cvr: 0.01, correlation: 0.6, hidden_cause: 0.1}
prediction:
  type: clicks_only
  features: [user_id, ad_id]
  history: 10
  pilot_requests: 1000000
  steps: 600
  regularization: 5
  learning_rate: 0.03
  calibrate_ads: false   # or the long calibration pilot would teach every model each ad's rates
advertisers:
  shops:
    count: 100
    bidder: truthful
    value: {dist: lognormal, mean: 100, sd: 30}
mechanism: vcg
variants:
  joint: {prediction.type: joint, prediction.regularization: 60}
  esmm: {prediction.type: esmm, prediction.regularization: 20, prediction.learning_rate: 0.01}
  esmm_focal:
    prediction.type: esmm
    prediction.focal: {gamma: 2}
    prediction.regularization: 20
    prediction.learning_rate: 0.01
  oracle: {prediction: oracle}
