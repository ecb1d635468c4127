"""`triage runner` and `triage doctor`: every fault of a new lab is named, with its remedy."""

import re

import pytest

from tests.boards.rig import SERIAL
from triage.domain.boards import Board, LinkKind
from triage.errors import InputError, RunnerError


def test_a_board_is_added_checked_listed_and_removed(ssh_rig):
    assert "driver 1.3.0, API 1.4.0" in ssh_rig.add_board()
    (listed,) = ssh_rig.json("runner", "list")
    (check,) = listed["checks"]
    assert (listed["name"], check["toolkit"], check["driver"]) == ("pro", "rknn-toolkit==1.3.2", "1.3.0")
    assert check["versions"]["rknn-toolkit-lite (runtime)"] == "1.4.0"
    twice = ssh_rig.run("runner", "add", "other", "--chip", "rk3399pro", *ssh_rig.link, status=2)
    assert "is the board pro already" in twice.stderr
    ssh_rig.call("runner", "remove", "pro")
    assert "no board named 'pro'" in ssh_rig.run("runner", "check", "pro", status=2).stderr


def fault_of(rig):
    with rig.opened() as workspace, pytest.raises(RunnerError) as caught:
        workspace.board_runners[0].start()
    return str(caught.value)


def test_each_fault_of_an_ssh_board_has_its_remedy(ssh_rig, sshd, pythons):
    rig, identity = ssh_rig, ssh_rig.write("key", sshd.identity.read_bytes())
    identity.chmod(0o600)
    rig.add_board("--no-check", "--identity", identity)
    other_key = sshd.identity.with_suffix(".pub").read_text()
    for path, content, remedy in (
        (rig.known_hosts, "", "Compare its host key"),
        (rig.known_hosts, f"[127.0.0.1]:{rig.cable.port} {other_key}", "Compare its host key"),
        (identity, sshd.identity.with_name("host").read_text(), "authorized_keys"),
        (rig.python, "#!/no/such/python", "Name Python 3.5 or later"),
        (rig.python, f'#!/bin/sh\nexec {pythons["3.5"]} "$@"', "Install numpy and the lite runtime"),
    ):
        right = path.read_text()
        path.write_text(content)
        assert remedy in fault_of(rig)
        path.write_text(right)
    assert rig.jobs() == []
    rig.cable.is_plugged_in = False
    assert "its address and its network" in fault_of(rig)


def test_each_fault_of_an_attached_board_has_its_remedy(rig):
    rig.add_board("--no-check")
    rig.set(serial="another")
    assert f"{SERIAL} is not among the attached devices ['another']" in fault_of(rig)
    rig.set(serial=SERIAL, down="")
    assert "npu_transfer_proxy" in fault_of(rig)
    rig.set(down=None, refuses="Conv")
    assert "Update its driver" in fault_of(rig)


def test_the_doctor_finds_a_well_workspace_well_and_a_sick_board_sick(rig):
    rig.install("1.3.2", with_torch=True).add_board("--no-check")
    findings = {each["part"]: each["detail"] for each in rig.json("doctor")}
    assert list(findings) == ["database", "sandbox", "rknn-toolkit==1.3.2", "pro with rknn-toolkit==1.3.2"]
    assert "TorchScript" in findings["rknn-toolkit==1.3.2"]
    rig.set(sick="")
    assert "FAULT  pro with" in rig.call("runner", "check", status=1)


def test_the_doctor_names_a_remedy_for_each_fault(desk):
    desk.write("home/triage.db", b"This is no database, though it is long enough to be taken for one." * 9)
    findings = desk.json("doctor", status=1, TRIAGE_SANDBOX="off")
    remedies = {"database": "TRIAGE_DATABASE_URL", "sandbox": "Remove TRIAGE_SANDBOX", "toolkits": "toolkit install"}
    assert {each["part"]: (each["ok"], remedies[each["part"]] in each["detail"]) for each in findings} == dict.fromkeys(
        remedies, (False, True)
    )


def test_output_that_is_not_understood_is_shown_as_it_came(rig):
    rig.add_board("--no-check")
    for facts in ({"version_text": "NPU firmware r17"}, {"version_text": None, "says": "NPU firmware r17 is sulking"}):
        rig.set(**facts)
        assert re.search("does not understand this output.*NPU firmware r17", fault_of(rig), re.DOTALL)


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"name": "simulator"}, "name"),
        ({"name": "two words"}, "name"),
        ({"chip": "rk9999"}, "chip"),
        ({"address": "-v"}, "ssh-address"),
        ({"address": "host; true"}, "ssh-address"),
        ({"address": ""}, "ssh-address"),
        ({"python": ""}, "python"),
        ({"identity": 'a"b'}, "path"),
        ({"toolkits": ("rknn-toolkit2==2.3.2",)}, "toolkit"),
        ({"reset": "unclosed 'quote"}, "reset"),
    ],
    ids=str,
)
def test_a_board_that_cannot_be_is_refused(wrong, cause):
    right = {"name": "pro", "chip": "rk3399pro", "link": LinkKind.SSH, "address": "toybrick@board"}
    Board(**right)
    with pytest.raises(InputError) as refusal:
        Board(**{**right, **wrong})
    assert refusal.value.message.code == f"board-option.{cause}"
