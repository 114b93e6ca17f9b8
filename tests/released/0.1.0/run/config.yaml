format_version: 1
model:
  name: gps
  layers: 2
  width: 8
  dropout: 0.0
  head: transform
  node_encoders: []
  feature_width: 4
  feature_dropout: 0.1
  heads: 2
  attention_dropout: 0.0
  pair_biases: []
  local: gine
  norm: batch
  walk_steps: 20
  walk_width: null
  readout: mean
data:
  source: data.csv
  valid_source: null
  test_source: null
  smiles_column: smiles
  targets:
  - logp
  features: []
  descriptors: false
  fingerprint_bits: 16
  canonical: true
  task: regression
  level: graph
  split: random
  split_fractions:
  - 0.8
  - 0.1
  - 0.1
  split_seed: 0
  strict: false
  limits:
    max_nodes: 20000
    max_line_bytes: 67108864
    max_unpacked_bytes: 34359738368
training:
  epochs: 3
  steps: null
  batch_size: 8
  micro_batch: null
  learning_rate: 0.001
  final_learning_rate: 0.0
  schedule: cosine
  warmup: 0.05
  plateau_patience: 10
  plateau_factor: 0.5
  weight_decay: 0.0
  l2_penalty: 0.0
  clip_norm: 5.0
  averaging: 0.5
  regression_loss: mse
  scale_targets: true
  metric: rmse
  patience: null
  flag: null
  frozen_layers: null
  data_on_device: null
  checkpoint_minutes: 10.0
execution:
  precision: auto
  attention: auto
  rematerialise: null
seed: 0
ensemble: 1
init: null
devices: 1
report: false
tensorboard: false
