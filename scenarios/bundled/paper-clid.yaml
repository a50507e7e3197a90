name: CLID against other ways to learn from the page
description: Six ads take clicks from each other, and a model cannot see them when it serves. Bids are truthful.
seed: 1
warmup_days: 0
days: 4
rounds_per_day: 6
replications: 4
traffic: {requests_per_day: 250000, candidates: 20}
page: {slots: [1.0, 0.8, 0.65, 0.55, 0.45, 0.4]}
users:
  response: {type: structural, ctr: 0.1, cvr: 0.05, neighbours: 0.3}
prediction:
  type: esmm
  features: [user_id, ad_id, ad_traits]
  history: 10
  pooling: attention
  pilot_requests: 40000
  steps: 400
  regularization: 60
  calibrate_ads: false   # or the long calibration pilot would teach every model each ad's rates
advertisers:
  shops:
    count: 100
    bidder: truthful
    value: {dist: lognormal, mean: 20, sd: 6}
mechanism: vcg
variants:
  pointwise: {prediction.type: pointwise, prediction.distillation: 0.3}
  listnet: {prediction.type: listnet, prediction.distillation: 2}
  listmle: {prediction.type: listmle, prediction.distillation: 0.03}
  pal: {prediction.type: pal}
  pridropout: {prediction.type: pridropout}
  clid: {prediction.type: clid, prediction.distillation: 0.3}
  oracle: {prediction: oracle}
