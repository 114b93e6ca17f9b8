# Graphormer-slim on ZINC-12k, as in the authors' fairseq code, which gives no score. Nobody has
# run this recipe to the end with gt_jax.
data:
  source: zinc-12k
model:
  name: graphormer-slim
  norm: post
  embedding_norm: true
  head: transform
  dropout: 0.0
  activation_dropout: 0.1
training:
  steps: 400000
  warmup: 0.15
  batch_size: 64
  learning_rate: 2.0e-4
  final_learning_rate: 1.0e-9
  schedule: linear
  weight_decay: 0.01
  clip_norm: 5.0
  regression_loss: l1
  scale_targets: false
