# The paper's MolPCBA fine-tuning with FLAG. Published test average precision: 0.314. Give --init
# a model of this size that was pretrained on PCQM4M. Nobody has run this recipe to the end with
# gt_jax.
data:
  source: ogbg-molpcba
model:
  name: graphormer-large
  layers: 18
  width: 1024
  heads: 32
  input_dropout: 0.0
  dropout: 0.1
  attention_dropout: 0.3
training:
  steps: 13671
  warmup: 0.0625
  batch_size: 256
  learning_rate: 3.0e-4
  final_learning_rate: 1.0e-9
  schedule: linear
  weight_decay: 0.0
  clip_norm: null
  flag: {passes: 4, step_size: 0.001, radius: 0.001}
execution:
  rematerialise: true
