# GraphGPS (small) on PCQM4Mv2, as in Rampášek et al. (2022). Published validation MAE: 0.0937. This
# recipe has not been run to the end.
model:
  name: gps
  local: gatedgcn
  layers: 5
  width: 304
  heads: 4
  walk_steps: 16
  walk_width: 20
  dropout: 0.0
  attention_dropout: 0.5
  readout: mean
data:
  source: pcqm4mv2
training:
  epochs: 100
  batch_size: 256
  learning_rate: 0.0005
  schedule: cosine
  warmup: 0.05
  weight_decay: 0.0
  clip_norm: 1.0
  regression_loss: l1
  scale_targets: false
