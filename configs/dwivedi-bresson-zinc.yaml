# Dwivedi and Bresson's (2021) sparse Graph Transformer with BatchNorm on ZINC-12k. Published test
# MAE: 0.226. This recipe has not been run to the end.
model:
  name: dwivedi-bresson
  layers: 10
  width: 64
  heads: 8
  eigenvectors: 8
  norm: batch
  readout: mean
data:
  source: zinc-12k
training:
  epochs: 1000
  batch_size: 128
  learning_rate: 0.0007
  final_learning_rate: 1.0e-06
  schedule: plateau
  warmup: 0.0
  plateau_patience: 15
  plateau_factor: 0.5
  clip_norm: null
  regression_loss: l1
  scale_targets: false
