# GraphGPS on ZINC-12k, as in Rampášek et al. (2022). Published test MAE: 0.070 ± 0.004. This recipe
# has not been run to the end.
model:
  name: gps
  local: gine
  layers: 10
  width: 64
  heads: 4
  walk_steps: 20
  walk_width: 28
  dropout: 0.0
  attention_dropout: 0.5
  readout: sum
data:
  source: zinc-12k
training:
  epochs: 2000
  batch_size: 32
  learning_rate: 0.001
  schedule: cosine
  warmup: 0.025
  weight_decay: 1.0e-05
  clip_norm: 1.0
  regression_loss: l1
  scale_targets: false
