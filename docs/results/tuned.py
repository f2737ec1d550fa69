"""Two families of learners with parameters for `adversary tune`."""

import heapq


def commit(run, arms):
    best = arms[0]
    for arm in arms:
        if run.last(arm) > run.last(best):
            best = arm
    run.pull(best, run.left)


def rmp(run, samples=64, share=0.5):
    """Random-marginal probing of a sample of the arms, for this share of the time."""
    arms, keep = run.sample(min(samples, run.arms)), run.horizon - int(share * run.horizon)
    weights = [run.uniform() for _ in range(len(arms))]
    heap = [(-run.pull(arms[place]) / weights[place], weights[place], place) for place in range(len(arms))]
    heapq.heapify(heap)
    while run.left > keep:
        _, weight, place = heap[0]
        run.pull_while_steady(arms[place], run.left - keep)
        heapq.heapreplace(heap, (-run.increment(arms[place]) / weight, weight, place))
    commit(run, arms)


def slopes(run, samples=64, share=0.5):
    """Slope sampling on a sample of the arms. It starts no visit after this share of the time, and then commits."""
    arms, keep = run.sample(min(samples, run.arms)), run.horizon - int(share * run.horizon)
    totals, total = run.numbers(len(arms)), run.ratio(0, 1)
    for place in range(len(arms)):
        total += run.pull(arms[place])
        totals[place] = total
    while run.left > keep and total > 0:
        arm = arms[run.choose(totals)]
        bar, before = run.uniform() * run.recall(arm, 1), run.pulls(arm)
        while run.left > 0 and run.increment(arm) > bar:
            run.pull_while_steady(arm, run.left)
        length, below = 1, run.pulls(arm)
        while below - length > 1:
            middle = (length + below) // 2
            if run.recall(arm, middle) - run.recall(arm, middle - 1) > bar:
                length = middle
            else:
                below = middle
        run.pull(arm, max(length - (run.pulls(arm) - before), 0))
    commit(run, arms)
