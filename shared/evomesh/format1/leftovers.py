"""What format 1 left in NATS and Redis. Memory takes it into the database, and then deletes it."""

FORMAT_1_STREAMS = (
    *("work_accepted", "work_teamed", "work_answered", "work_finished", "watch_session"),
    *("learn_verdict", "learn_graded", "learn_credited", "learn_dream", "learn_teach"),
    *("learn_remembered", "watch_recall"),
)
FORMAT_1_KEYS = (
    *("task:*", "answer-key:*", "grade:*", "niche:*", "memory:*", "import:*", "control:*"),
    *("competence:profiles", "competence:synergies", "competence:paths", "competence:history"),
    *("leadlearn:bank", "leadlearn:vectors", "leadlearn:history", "roster:forms", "roster:history"),
    *("competence:credited:*", "leadlearn:banked:*", "roster:counted:*"),
    *("trace:entries:*", "trace:started:*", "spending:learning:*"),
)

STREAM_RIGHTS = frozenset(
    f"$JS.API.STREAM.{call}.{name}" for call in ("MSG.GET", "DELETE") for name in FORMAT_1_STREAMS
)
REDIS_RIGHTS = " ".join(["+scan", *(f"%RW~{keys}" for keys in FORMAT_1_KEYS)])
