name: DNA against advertisers who adapt
description: DNA's paper scores it on logged bids. Here shops shade for profit, and autobidders chase a return on spend.
seed: 1
warmup_days: 4
days: 12
rounds_per_day: 12
replications: 4
traffic: {requests_per_day: 100000, candidates: 10}
page: {slots: [1.0, 0.6, 0.3]}
users:
  response: {type: learned, ctr: 0.03, cvr: 0.05}
prediction: esmm
advertisers:
  shops:
    count: 10
    objective: utility
    value: {dist: lognormal, mean: 20, sd: 15, per: request}
  autobidders:
    count: 10
    objective: value
    value: {dist: lognormal, mean: 25, sd: 10, per: request}
    target_roas: {dist: uniform, low: 1.25, high: 2}
    daily_budget: {dist: lognormal, mean: 1000, sd: 500}
mechanism: {type: gsp, reserve: 0.1}
variants:
  ugsp: {mechanism: ugsp}
  ugsp, 1 a click: {mechanism: ugsp, objective.clicks: 1}
  ugsp, 3 a click: {mechanism: ugsp, objective.clicks: 3}
  dna: {mechanism: dna}
  dna, 1 a click: {mechanism: dna, objective.clicks: 1}
  dna, 3 a click: {mechanism: dna, objective.clicks: 3}
  dna, retrained: {mechanism: {type: dna, retrain_every_days: 4}}
