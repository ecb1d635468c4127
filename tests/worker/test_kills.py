"""A small run of what benchmarks/kill_workers.py does with a thousand jobs."""

from tests.support.ordeal import ordeal
from tests.support.postgres import find_programs


def test_killed_workers_and_a_crashed_database_lose_and_repeat_nothing(tmp_path, toolkits, postgres_server):
    outcome = ordeal(tmp_path, toolkits, find_programs(), healthy=23, fixed=1, kills=2)
    assert outcome.wrong == []
    assert outcome.kills == 2
    assert outcome.jobs >= 24
