"""Where a hang spins, from logs as rknn-toolkit2 writes them."""

from triage.domain.hangs import hang_signature

STOPPED = """E build: Traceback (most recent call last):
  File "rknn/api/rknn_log.py", line 344, in rknn.api.rknn_log.error_catch_decorator.error_catch_wrapper
  File "rknn/api/rknn_base.py", line 2083, in rknn.api.rknn_base.RKNNBase.build
  File "rknn/api/graph_optimizer.py", line 2221, in rknn.api.graph_optimizer.GraphOptimizer.fuse_ops
  File "rknn/api/ir_graph.py", line 932, in rknn.api.ir_graph.IRGraph.get_attr
TimeoutError: the time limit was reached here"""


def firings(rules, step):
    return "".join(
        f"D     {rules[n % len(rules)]}: remove node = ['n{n * step}'], add node = ['n{n * step + 1}']\n"
        for n in range(101)
    )


def test_rules_that_undo_each_other_are_named_whichever_fired_last():
    for rules in (["swap_b", "fuse_a"], ["fuse_a", "swap_b"]):
        found = hang_signature("build", firings(rules, 1) + STOPPED)
        assert str(found) == "timeout (rule fuse_a) at build: repeats fuse_a, swap_b without end"
        assert found.loop == ("fuse_a", "swap_b")


def test_one_rule_over_many_nodes_is_no_loop_and_nor_is_a_pass_that_ended():
    for log in (firings(["fuse_a"], 2), firings(["fuse_a"], 1) + "D fuse_ops done.\n"):
        assert str(hang_signature("build", log + STOPPED, 6)).endswith("stopped after 6 s in GraphOptimizer.fuse_ops")


def test_the_moment_of_stopping_does_not_tell_two_hangs_apart():
    assert hang_signature("build", STOPPED) == hang_signature("build", "")
