# Graphormer-base with the paper's PCQM4M settings (published validation MAE: 0.1234), on
# PCQM4Mv2, which replaced that data set. The paper's batch is 256 on each GPU. Nobody has run this
# recipe to the end with gt_jax.
data:
  source: pcqm4mv2
model:
  name: graphormer-base
  input_dropout: 0.1
  depth_scaled_init: true
training:
  steps: 1000000
  warmup: 0.06
  batch_size: 256
  learning_rate: 2.0e-4
  final_learning_rate: 1.0e-9
  schedule: linear
  weight_decay: 0.01
  clip_norm: 5.0
  regression_loss: l1
  scale_targets: false
