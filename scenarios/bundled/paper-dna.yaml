# DNA (Liu et al., KDD 2021) against squashed GSP and uGSP, each fitted to revenue + w × clicks for four w.
# The first world has values that are uniform alike. In the second they are skewed, and differ by group and,
# through the CVR, by user. The paper's own data is not public.
name: DNA against tuned GSP and uGSP
description: Frontiers of revenue against clicks at truthful bids, in a uniform world and in a skewed one.
seed: 1
warmup_days: 0
days: 2
rounds_per_day: 2
replications: 8
traffic: {requests_per_day: 100000, candidates: 10}
page: {slots: [1.0, 0.6, 0.3]}
users:
  response: {type: structural, ctr: 0.05, cvr: 1}
prediction: oracle
advertisers:
  groceries: {count: 5, bidder: truthful, value: {dist: uniform, low: 0, high: 1, per: request}}
  fashion: {count: 5, bidder: truthful, value: {dist: uniform, low: 0, high: 1, per: request}}
  electronics: {count: 5, bidder: truthful, value: {dist: uniform, low: 0, high: 1, per: request}}
  travel: {count: 5, bidder: truthful, value: {dist: uniform, low: 0, high: 1, per: request}}
mechanism: squashed_gsp
variants:
  uniform squashed_gsp 0.25: {mechanism: squashed_gsp, objective.clicks: 0.25}
  uniform squashed_gsp 0.75: {mechanism: squashed_gsp, objective.clicks: 0.75}
  uniform squashed_gsp 2: {mechanism: squashed_gsp, objective.clicks: 2}
  uniform ugsp 0: {mechanism: ugsp, objective.clicks: 0}
  uniform ugsp 0.25: {mechanism: ugsp, objective.clicks: 0.25}
  uniform ugsp 0.75: {mechanism: ugsp, objective.clicks: 0.75}
  uniform ugsp 2: {mechanism: ugsp, objective.clicks: 2}
  uniform dna 0: {mechanism: dna, objective.clicks: 0}
  uniform dna 0.25: {mechanism: dna, objective.clicks: 0.25}
  uniform dna 0.75: {mechanism: dna, objective.clicks: 0.75}
  uniform dna 2: {mechanism: dna, objective.clicks: 2}
  skewed squashed_gsp 0: &skewed
    users.response.cvr: 0.05
    advertisers.groceries.value: {dist: lognormal, mean: 6, sd: 2, per: request}
    advertisers.fashion.value: {dist: lognormal, mean: 10, sd: 10, per: request}
    advertisers.electronics.value: {dist: lognormal, mean: 16, sd: 8, per: request}
    advertisers.travel.value: {dist: lognormal, mean: 10, sd: 20, per: request}
  skewed squashed_gsp 0.25: {<<: *skewed, mechanism: squashed_gsp, objective.clicks: 0.25}
  skewed squashed_gsp 0.75: {<<: *skewed, mechanism: squashed_gsp, objective.clicks: 0.75}
  skewed squashed_gsp 2: {<<: *skewed, mechanism: squashed_gsp, objective.clicks: 2}
  skewed ugsp 0: {<<: *skewed, mechanism: ugsp, objective.clicks: 0}
  skewed ugsp 0.25: {<<: *skewed, mechanism: ugsp, objective.clicks: 0.25}
  skewed ugsp 0.75: {<<: *skewed, mechanism: ugsp, objective.clicks: 0.75}
  skewed ugsp 2: {<<: *skewed, mechanism: ugsp, objective.clicks: 2}
  skewed dna 0: {<<: *skewed, mechanism: dna, objective.clicks: 0}
  skewed dna 0.25: {<<: *skewed, mechanism: dna, objective.clicks: 0.25}
  skewed dna 0.75: {<<: *skewed, mechanism: dna, objective.clicks: 0.75}
  skewed dna 2: {<<: *skewed, mechanism: dna, objective.clicks: 2}
