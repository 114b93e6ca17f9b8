# GraphTrans with a virtual node on ogbg-molpcba, as in Wu et al. (2021). Published test average
# precision: 0.2761 ± 0.0029. This recipe has not been run to the end.
model:
  name: graphtrans
  gnn: gin
  gnn_layers: 5
  gnn_width: 300
  gnn_dropout: 0.3
  gnn_residual: false
  virtual_node: true
  jumping_knowledge: cat
  layers: 4
  width: 128
  heads: 4
  ffn_ratio: 4.0
  dropout: 0.3
  attention_dropout: 0.3
data:
  source: ogbg-molpcba
training:
  epochs: 100
  batch_size: 256
  learning_rate: 0.0001
  schedule: constant
  warmup: 0.0
  clip_norm: null
