"""Input that benchmarks/fuzz.py found. Each is long enough that the cost it once had would hold up the suite."""

import pytest

from triage.reading.code import targets
from triage.reading.readers import read
from triage.sources.saved import report_from_bytes


@pytest.mark.parametrize("piece", ["eC", "10", "3dol", "fl"])
def test_one_endless_word_does_not_hide_the_rest(piece):
    post = f"Slow on rk3588\n{piece * (150_000 // len(piece))}\nTranspose: will fallback to CPU"
    assert read(report_from_bytes("post", post.encode())).reported.chip == "rk3588"


def test_thousands_of_instances_are_not_each_compared_with_the_whole_post(monkeypatch):
    looked_at, real = [], targets.root_name
    monkeypatch.setattr(targets, "root_name", lambda call: looked_at.append(call) or real(call))
    post = "It fails.\n\nclass Net(nn.Module):\n    def forward(self, x):\n        return x\n\n" + "m = Net()\n" * 1900
    assert read(report_from_bytes("post", post.encode())).candidates
    assert 0 < len(looked_at) < 20 * 1900
