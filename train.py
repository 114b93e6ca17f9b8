"""`python train.py …` is `gt-jax train …`. With no arguments it runs the quick start."""

import sys

from gt_jax.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
