# A small GraphGPS on ogbg-molhiv from scratch, on a schedule that a laptop finishes within an hour.
# docs/results.md has its score.
model:
  name: gps
  local: gatedgcn
  layers: 3
  width: 64
  dropout: 0.15
  attention_dropout: 0.5
data:
  source: ogbg-molhiv
training:
  epochs: 20
  batch_size: 64
  learning_rate: 0.001
  weight_decay: 0.01
  clip_norm: 1.0
  averaging: 0.05
