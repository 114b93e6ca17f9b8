# Graphormer-slim on ZINC-12k, as in the paper's code (Ying et al., 2021). Published test MAE:
# 0.122. Nobody has run this recipe to the end with gt_jax.
data:
  source: zinc-12k
model:
  name: graphormer-slim
  hops: 20
  max_distance: 38
  input_dropout: 0.1
  depth_scaled_init: true
training:
  steps: 400000
  warmup: 0.1
  batch_size: 256
  learning_rate: 2.0e-4
  final_learning_rate: 1.0e-9
  schedule: linear
  weight_decay: 0.01
  clip_norm: null
  regression_loss: l1
  scale_targets: false
