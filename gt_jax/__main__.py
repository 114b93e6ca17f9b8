"""`python -m gt_jax` is `gt-jax`."""

from gt_jax.cli.main import main

if __name__ == "__main__":
    main()
