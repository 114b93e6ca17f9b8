"""`gt-jax`, ending as soon as its first training step has, so that start-up can be timed."""

import os
from typing import Any

import jax

from gt_jax.cli.main import main
from gt_jax.training import feeds


def end_after_first_run(feed: Any) -> None:
    run = feed.run

    def run_once(*arguments: Any) -> None:
        jax.block_until_ready(run(*arguments))
        os._exit(0)

    feed.run = run_once


if __name__ == "__main__":
    end_after_first_run(feeds.StreamingFeed)
    end_after_first_run(feeds.ResidentFeed)
    main()
