# The slim Graphormer on ZINC-12k, on a schedule that a laptop finishes within an hour: small batches,
# a high rate, no dropout, and the default start. docs/results.md has its score.
model:
  name: graphormer
  dropout: 0.0
  attention_dropout: 0.0
data:
  source: zinc-12k
training:
  epochs: 85
  batch_size: 64
  learning_rate: 0.001
  warmup: 0.03
  weight_decay: 0.1
  clip_norm: 1.0
  averaging: 0.01
  regression_loss: l1
  scale_targets: false
