"""From SMILES and SDF to graphs with OGB's atom and bond features.

`parsing`, `features` and `descriptors` run in worker processes, so they load nothing of JAX's.
They alone load RDKit, and are imported only where they are needed.
"""
