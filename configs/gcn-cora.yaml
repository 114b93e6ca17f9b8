# A plain two-layer GCN on Cora's public split, after Kipf and Welling (2017), who report a test
# accuracy of 0.815. Give the folder of node and edge tables with --data. See docs/results.md.
model:
  name: gcn
  layers: 2
  width: 64
  norm: none
  residual: false
  input_projection: false
  dropout: 0.8
training:
  epochs: 200
  learning_rate: 0.01
  schedule: constant
  warmup: 0.0
  l2_penalty: 5.0e-4
