"""Drafters that know the reply, and so are right or wrong as a test wants."""

import itertools


class Oracle:
    """Each draft is so many right tokens, then so many wrong ones: the `plan`'s next pair."""

    def __init__(self, reply, plan):
        self._reply, self._plan, self._written = list(reply), itertools.cycle(plan), 0
        self.calls = self.drafted = 0

    def sampled(self, token):
        self._written += 1

    def propose(self, most, replayed):
        right, wrong = next(self._plan)
        ahead = [*self._reply[self._written :], *[70] * 32]
        others = [71 if token == 70 else 70 for token in ahead[right : right + wrong]]
        return [*ahead[:right], *others][:most]

    def called(self, rows, drafted, seconds):
        self.calls += 1
        self.drafted += drafted
