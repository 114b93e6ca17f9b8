# The Laplacian transformer on the dumbbell task of the tutorial "Graph Transformer: theory,
# derivation and implementation", at a tenth of its rate, since its own does not train reliably.
# This recipe has not been run to the end.
model:
  name: lap-transformer
  layers: 2
  width: 32
  dropout: 0.0
  heads: 4
  eigenvectors: 4
  max_distance: 5
data:
  source: dumbbell
training:
  epochs: 60
  batch_size: 1
  learning_rate: 0.001
  schedule: constant
  warmup: 0.0
  l2_penalty: 0.0005
  clip_norm: null
  metric: accuracy
