# GRIT on ZINC-12k, as in Ma et al. (2023). Published test MAE: 0.059 ± 0.002. This recipe has not
# been run to the end.
model:
  name: grit
  layers: 10
  width: 64
  heads: 8
  walk_steps: 21
  dropout: 0.0
  attention_dropout: 0.2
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
