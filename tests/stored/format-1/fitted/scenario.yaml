# Fitted to baseline.parquet by auctionlab calibrate. It reads market.safetensors, which must stay beside
# it.
#
# Fitted:
#   - day-level noise: Traffic varies by chance alone.
#   - traffic: 213 requests a day, from 3 whole days.
#   - users: 376 were seen, of about 496. The most active come 8.91 times as often as the least.
#   - position effects: From clicks, comparing like ads in different positions.
#   - CTR: From 150 clicks, by the advertiser, a network on the features (ad_id, segment, user_feature_0,
#     user_feature_1, user_feature_2, user_feature_3, user_feature_4, user_feature_5), and pctr.
#   - CVR: From 35 conversions, by the advertiser, and pcvr.
#   - bids: Each kept request has its logged bids, so their spread is the log's.
#   - competition: Each kept request has its logged candidates.
#   - requests: 638 of the fitted period's 638 are kept, and drawn at random.
#   - values: A utility maximizer's is the cost of its last click, taking its bids as its best.
#
# Given:
#   - mechanism: gsp, ranking by bid × pCTR.
#   - objectives: 8 maximize utility, and 0 value.
#
# Assumed:
#   - reserve: None, as the prices show no floor.
#   - budgets: The log shows no cap on the daily spend of anyone: none.
#   - other forces: No conversion delay, fatigue, entry or exit.
#
# Warnings:
#   - The held-out period has so few clicks that its totals are ±36%.
#   - No signal on CTR: on held-out rows, the fit does no better than the mean rate of each position.
#   - No signal on CVR: on held-out rows, the fit does no better than the mean rate.

name: Fitted to baseline.parquet
seed: 1
warmup_days: 10
days: 20
replications: 4
traffic: {requests_per_day: 212.7}
page:
  slots: [1.0, 0.4785, 0.3013]
users:
  count: 496
  activity_ratio: 8.91
  response: {type: fitted, file: market.safetensors}
prediction: logged
mechanism: {type: gsp, reserve: 0.0}
advertisers:
  utility:
    count: 8
    objective: utility
    names: [autos-1, autos-2, autos-3, autos-4, shops-1, shops-2, shops-3, shops-4]
    value: [7.4377, 2.948, 6.2669, 3.4975, 7.4698, 3.0687, 5.8301, 4.5772]
    order_value: [4.6075, 2.7273, 4.9369, 2.9201, 5.7859, 2.7083, 4.2682, 3.4659]

# To ask a what-if, add arms and run this file:
#   variants:
#     first_price: {mechanism.type: first_price}
