# The model of gps-zinc with LayerNorm, which learns sooner than BatchNorm, on a schedule that a
# laptop finishes within an hour. docs/results.md has its score.
model:
  name: gps
  layers: 10
  width: 64
  heads: 4
  walk_width: 28
  norm: layer
  attention_dropout: 0.5
  readout: sum
data:
  source: zinc-12k
training:
  epochs: 160
  batch_size: 32
  learning_rate: 0.001
  warmup: 0.02
  weight_decay: 0.05
  clip_norm: 1.0
  averaging: 0.01
  regression_loss: l1
  scale_targets: false
