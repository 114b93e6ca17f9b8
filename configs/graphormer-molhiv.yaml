# The paper's MolHIV fine-tuning with FLAG, at the radius that its code really used. Published
# test ROC-AUC: 0.805. Give --init a base model that was pretrained on PCQM4M. Nobody has run this
# recipe to the end with gt_jax.
data:
  source: ogbg-molhiv
model:
  name: graphormer-base
  input_dropout: 0.0
  dropout: 0.1
  attention_dropout: 0.1
training:
  steps: 2062
  warmup: 0.1
  batch_size: 128
  learning_rate: 2.0e-4
  final_learning_rate: 1.0e-9
  schedule: linear
  weight_decay: 0.0
  clip_norm: null
  flag: {passes: 2, step_size: 0.2, radius: 0.001}
