# Graphormer-base on PCQM4Mv2, as in the authors' fairseq code, whose batch is 256 on each GPU.
# Reported validation MAE: 0.0864. Nobody has run this recipe to the end with gt_jax.
data:
  source: pcqm4mv2
model:
  name: graphormer-base
  norm: post
  embedding_norm: true
  head: transform
  dropout: 0.0
  activation_dropout: 0.1
training:
  steps: 1000000
  warmup: 0.06
  batch_size: 256
  learning_rate: 2.0e-4
  final_learning_rate: 1.0e-9
  schedule: linear
  weight_decay: 0.0
  clip_norm: 5.0
  regression_loss: l1
  scale_targets: false
