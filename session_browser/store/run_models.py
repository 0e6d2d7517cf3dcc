"""The tables behind runs and permissions."""

from peewee import AutoField, BlobField, BooleanField, IntegerField, TextField

from session_browser.store.models import Row


class Run(Row):
    """A session's active run. Ending the run deletes the row."""

    session_id = IntegerField(primary_key=True)
    uid = TextField()
    started_at = IntegerField()
    active_at = IntegerField()
    client = TextField(null=True)
    agent = TextField(null=True)
    profile = TextField(null=True)
    stopping = BooleanField(default=False)


class Event(Row):
    id = AutoField()
    type = TextField()
    session_uid = TextField()
    run = TextField(null=True)
    time = IntegerField()
    properties = BlobField()  # JSON


class PermissionRule(Row):
    id = AutoField()
    session_id = IntegerField()
    permission = TextField()
    pattern = TextField()
    action = TextField()
    literal = BooleanField()  # made by answering a question, so a star in it is no wildcard


class PermissionRequest(Row):
    id = AutoField()
    uid = TextField()
    session_id = IntegerField()
    run = TextField()
    permission = TextField()
    pattern = TextField()
    tool = TextField()
    arguments = BlobField()  # JSON
    status = TextField()
    time = IntegerField()


class WorkspaceOverride(Row):
    session_id = IntegerField(primary_key=True)
    expires = IntegerField()


class TranscriptLink(Row):
    """An agent's own session, by the agent's id, that repeats a run of one of ours."""

    source_id = TextField(primary_key=True)
    session_id = IntegerField()


TABLES = (Run, Event, PermissionRule, PermissionRequest, WorkspaceOverride, TranscriptLink)
