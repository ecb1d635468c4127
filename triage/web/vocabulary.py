"""What the page calls the values of the domain's enums."""

from triage.web.language import translatable

# Each outcome has a sign and a word as well as a colour.
SIGNS = {
    "pass": "✓",
    "error": "✕",
    "crash": "✕",
    "timeout": "✕",
    "mismatch": "≠",
    "flaky": "≈",
    **dict.fromkeys(("unsupported", "inconclusive", "infra"), "?"),
}

NAMES = {
    "status": {
        "regressed": translatable("Regressed"),
        "open": translatable("Open"),
        "flaky": translatable("Flaky"),
        "partly-fixed": translatable("Partly fixed"),
        "fixed": translatable("Fixed"),
        "needs-info": translatable("Needs info"),
        "needs-runner": translatable("Needs a runner"),
        "not-reproduced": translatable("Not reproduced"),
        "not-a-bug": translatable("Not a bug"),
    },
    "outcome": {
        "pass": translatable("pass"),
        "error": translatable("error"),
        "crash": translatable("crash"),
        "timeout": translatable("timeout"),
        "mismatch": translatable("mismatch"),
        "flaky": translatable("flaky"),
        "unsupported": translatable("unsupported"),
        "inconclusive": translatable("inconclusive"),
        "infra": translatable("runner fault"),
    },
    "change": {
        "fixed": translatable("fixed"),
        "regressed": translatable("regressed"),
        "changed": translatable("changed"),
    },
    "claim": {
        "fails": translatable("said to fail"),
        "works": translatable("said to work"),
        "fixed": translatable("said fixed"),
        "promised": translatable("fix promised"),
        "workaround": translatable("suggested"),
    },
    "check": {
        "confirmed": translatable("confirmed"),
        "contradicted": translatable("contradicted"),
        "unverified": translatable("unverified"),
    },
    "role": {
        "original": translatable("Original"),
        "minimized": translatable("Minimized"),
        "control": translatable("Control"),
    },
    "runner": {"simulator": translatable("simulator"), "board": translatable("board")},
    "state": {
        "unanswered": translatable("unanswered"),
        "answered": translatable("answered"),
        "waiting": translatable("waiting for the poster"),
    },
    "match": {
        "same-error": translatable("Same error"),
        "all-words": translatable("All words"),
        "similar-error": translatable("Similar error"),
        "some-words": translatable("Some words"),
    },
    "needs": {
        "answer": translatable("Unanswered reports"),
        "claim": translatable("Contradicted claims"),
        "draft": translatable("Drafts to approve"),
        "duplicate": translatable("Likely duplicates"),
    },
    "draft": {
        "draft": translatable("Draft, to approve"),
        "approved": translatable("Approved; the worker will post it"),
        "to-paste": translatable("Approved; paste it into the thread"),
        "posting": translatable("Being posted"),
    },
    "request": {
        "queued": translatable("Waiting"),
        "running": translatable("Running"),
        "done": translatable("Done"),
        "failed": translatable("Failed"),
    },
    "worker": {"alive": translatable("Running"), "stopped": translatable("Stopped"), "dead": translatable("Silent")},
    "action": {
        "add": translatable("added a post"),
        "rerun": translatable("asked for a rerun"),
        "correct": translatable("corrected"),
        "note": translatable("wrote a note"),
        "mark": translatable("marked a report"),
        "merge": translatable("merged"),
        "unmerge": translatable("unmerged"),
        "part": translatable("kept apart"),
        "save": translatable("edited a reply"),
        "approve": translatable("approved a reply"),
        "discard": translatable("discarded a reply"),
        "pasted": translatable("pasted a reply"),
    },
    "map": {
        "expected": translatable("Expected"),
        "actual": translatable("Actual"),
        "difference": translatable("Difference"),
    },
    "difference": {
        "regressed": translatable("Regressed"),
        "fixed": translatable("Fixed"),
        "changed": translatable("Fails differently"),
        "unconfirmed": translatable("Not confirmed yet"),
        "differs": translatable("Differs"),
        "same": translatable("The same"),
        "not_compared": translatable("Not compared"),
    },
    "cause": {
        "settings": translatable("This points to the conversion settings."),
        "precision": translatable("This points to the number format's precision."),
        "toolkit": translatable("This points to the toolkit."),
    },
}
