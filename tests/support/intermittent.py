"""Plays the real schedule and verdict rules against a crash that comes and goes."""

import itertools

from tests.support.evidence import SIGNATURES, bug, member, place
from triage.domain.bug import Role
from triage.domain.runs import Outcome, Run
from triage.domain.schedule import shortfalls
from triage.domain.status import verdict_of

RELEASES = [place(version) for version in ("2.2.0", "2.3.0", "2.3.2", "2.5.0")]


def play(random, rates, clustering=0.0, reported_as_crash=True):
    """Returns the final status, the changes, and how many runs it took.

    `clustering` is the share of parents that never crash. The others crash more often, keeping the rate.
    """
    runs, parents, numbers = [], {}, itertools.count()
    while due := shortfalls(member(runs).history, RELEASES, Role.ORIGINAL, reported_as_crash):
        for where, shortfall in due.items():
            if where not in parents or not shortfall.share_of(parents[where][0]):
                rate = rates[RELEASES.index(where)]
                immune = rate < 1 and random.random() < clustering
                parents[where] = f"parent {next(numbers)}", 0 if immune else rate / (1 - clustering)
            parent, rate = parents[where]
            for _ in range(shortfall.share_of(parent)):
                outcome = Outcome.CRASH if random.random() < rate else Outcome.PASS
                runs.append(Run(where, outcome, parent, SIGNATURES.get(outcome)))
    played = member(runs)
    signatures = (SIGNATURES["crash"],) if reported_as_crash else ()
    return verdict_of(bug(played, signatures=signatures)).status, list(played.history.changes.values()), len(runs)
