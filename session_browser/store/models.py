"""The tables. `migrations.py` creates them, and a test holds the two together.

Links are plain integers rather than peewee foreign keys, so reading an attribute never runs a query.
Times are milliseconds since 1970 in UTC.
"""

from peewee import AutoField, BlobField, BooleanField, CompositeKey, IntegerField, Model, TextField

from session_browser.domain.annotations import NO_LABELS
from session_browser.domain.messages import Part, Tokens
from session_browser.domain.paths import project_name
from session_browser.domain.records import Relation
from session_browser.domain.titles import DEFAULT_TITLE
from session_browser.store.binding import database


class Row(Model):
    class Meta:
        database = database
        legacy_table_names = False


class Beginning(Row):
    """One row: when the archive was made."""

    time = IntegerField(primary_key=True)


class Source(Row):
    """An agent's file, and how far it has been read."""

    id = AutoField()
    path = BlobField()  # as the file system spells it, which need not be valid Unicode
    agent = TextField()
    version = IntegerField()
    fingerprint = TextField(null=True)  # None until it has been read to its end
    cursor = BlobField(null=True)
    missing = BooleanField(default=False)


class SourceProblem(Row):
    id = AutoField()
    source_id = IntegerField()
    line = IntegerField(null=True)
    message = TextField()
    session = TextField(null=True)  # the agent's id of the one session that it concerns


class Holding(Row):
    """A file holds a session. Several can hold the same one: a copy, an export, a further part."""

    source_id = IntegerField()
    session_id = IntegerField()

    class Meta:
        primary_key = CompositeKey("source_id", "session_id")


class Session(Row):
    id = AutoField()
    uid = TextField()  # the id that people and programs see
    agent = TextField()
    source_id = TextField()  # the agent's own id
    file_id = IntegerField(null=True)  # the Source that holds its turns
    native = BooleanField(default=False)  # made here, and so free to change; otherwise a mirror of a source
    user = TextField(default="default")
    name = TextField(null=True)  # the caller's own key, unique per user
    agent_type = TextField(null=True)
    provider = TextField(null=True)
    directory = TextField(null=True)
    project_id = TextField(null=True)  # only where there is no workspace to derive it from
    source_title = TextField(null=True)
    custom_title = TextField(null=True)
    first_prompt = TextField(null=True)
    workspace = TextField(null=True)
    location = TextField(null=True)  # where the user says the workspace is now
    model = TextField(null=True)
    branch = TextField(null=True)
    head = TextField(null=True)
    parent_source_id = TextField(null=True)
    parent_id = IntegerField(null=True)
    relation = TextField(null=True)
    archived = BooleanField(default=False)
    source_archived = IntegerField(null=True)  # the flag as its source last had it
    archived_by_choice = BooleanField(default=False)  # the user has overruled the source
    sourceless = BooleanField(default=False)
    unread = BooleanField(default=False)  # it has grown since the window last showed it
    created_at = IntegerField(null=True)
    updated_at = IntegerField(null=True)
    turns = IntegerField(default=0)
    messages = IntegerField(default=0)
    # These three include subagents.
    edits = IntegerField(default=0)
    added = IntegerField(default=0)
    removed = IntegerField(default=0)

    labels = NO_LABELS  # until `labels.attach` fills them in

    @property
    def title(self) -> str:
        if self.native:
            return self.custom_title or DEFAULT_TITLE
        return self.custom_title or self.source_title or self.first_prompt or "Untitled session"

    @property
    def folder(self) -> str | None:
        return self.location or self.workspace

    @property
    def project(self) -> str:
        return project_name(self.folder)

    @property
    def is_subagent(self) -> bool:
        return self.relation == Relation.SUBAGENT

    @property
    def is_transcript(self) -> bool:
        """Once the session that it repeats is deleted, it stands for itself again."""
        return self.relation == Relation.TRANSCRIPT and self.parent_id is not None


class Turn(Row):
    id = AutoField()
    session_id = IntegerField()
    key = TextField()
    number = IntegerField()
    file_id = IntegerField(null=True)
    time = IntegerField(null=True)
    title = TextField(null=True)  # the start of its prompt
    started_by = TextField(null=True)
    parent_turn_id = IntegerField(null=True)  # in a subagent: the turn its work counts in
    copied = BooleanField(default=False)
    abandoned = BooleanField(default=False)
    vanished = BooleanField(default=False)  # no longer in its source


class Chunk(Row):
    """Bodies of one session's messages and edits, compressed together."""

    id = AutoField()
    session_id = IntegerField()
    data = BlobField()


class Stored(Row):
    """A row whose bulk is a slice of a chunk."""

    id = AutoField()
    session_id = IntegerField()
    position = IntegerField()
    time = IntegerField(null=True)
    chunk_id = IntegerField()
    start = IntegerField()
    size = IntegerField()
    digest = IntegerField()  # of the whole record, so that reading it again writes nothing


class Message(Stored):
    turn_id = IntegerField(null=True)
    key = TextField()
    role = TextField()
    kind = TextField()
    uncertain = IntegerField(default=0)  # an Uncertainty
    child = TextField(null=True)

    parts: list[Part]  # filled in by the queries that load bodies


class Edit(Stored):
    turn_id = IntegerField()
    call = TextField()
    path = TextField()
    original_path = TextField(null=True)
    kind = TextField()
    fidelity = TextField()
    added = IntegerField(null=True)
    removed = IntegerField(null=True)
    recorded = IntegerField(null=True)  # if the recorder saw it: its rank among the edits that it saw


class ReplacedEdit(Row):
    """An edit in a transcript that the recorder's account has taken the place of."""

    session_id = IntegerField()
    call = TextField()
    path = TextField()

    class Meta:
        primary_key = CompositeKey("session_id", "call", "path")


class WatchedCall(Row):
    """A command that ran between two of the recorder's snapshots."""

    session_id = IntegerField()
    call = TextField()

    class Meta:
        primary_key = CompositeKey("session_id", "call")


class UnknownEnd(Row):
    """A turn that the recorder saw begin, but not stop."""

    turn_id = IntegerField(primary_key=True)


class Recording(Row):
    """How far the recorder's events for a session have been imported."""

    session_id = IntegerField(primary_key=True)
    stamp = TextField()  # changes with the events and with the transcript
    complete = BooleanField()  # no change is still waiting for its turn


class Usage(Row):
    session_id = IntegerField()
    key = IntegerField()  # a digest of the reader's key
    turn_id = IntegerField(null=True)
    time = IntegerField(null=True)
    model = TextField(null=True)
    input = IntegerField()
    output = IntegerField()
    cache_read = IntegerField()
    cache_write = IntegerField()

    class Meta:
        primary_key = CompositeKey("session_id", "key")

    @property
    def tokens(self) -> Tokens:
        return Tokens(self.input, self.output, self.cache_read, self.cache_write)


class Fact(Row):
    """JSON text in two layers, so that what the user sets survives every import."""

    session_id = IntegerField()
    turn_id = IntegerField()  # 0 for the session itself
    name = TextField()
    source = TextField(null=True)
    own = TextField(null=True)

    class Meta:
        primary_key = CompositeKey("session_id", "turn_id", "name")


class Trace(Row):
    id = AutoField()
    session_id = IntegerField()
    key = TextField()
    step = TextField()  # JSON


class RestorePoint(Row):
    id = AutoField()
    session_id = IntegerField()
    set_aside = BooleanField()  # by a rewind, for an unrewind to bring back
    messages = IntegerField()
    state = BlobField()


class Tombstone(Row):
    """An imported session that the user deleted, and that imports therefore pass over."""

    id = AutoField()
    uid = TextField()
    file_id = IntegerField(null=True)


class Withheld(Row):
    """A file holds a deleted session."""

    source_id = IntegerField()
    uid = TextField()

    class Meta:
        primary_key = CompositeKey("source_id", "uid")


class Memory(Row):
    """A question and its answer, copied out so that they outlive their session."""

    id = AutoField()
    key = TextField()
    time = IntegerField()
    session_uid = TextField()
    title = TextField()
    workspace = TextField(null=True)
    project_id = TextField(null=True)
    user_message_id = TextField()
    assistant_message_id = TextField()
    user_text = TextField()
    assistant_text = TextField()


class Operation(Row):
    """One entry of the revert journal. It outlives its session."""

    id = AutoField()
    kind = TextField()  # revert or undo
    state = TextField()  # an OperationState
    label = TextField()
    session_uid = TextField(null=True)
    workspace = TextField()
    time = IntegerField()
    token = TextField()  # names its temporary files
    stamp = TextField()  # identifies its marker file
    folders = TextField()  # JSON: the folders it creates
    undoes_id = IntegerField(null=True)
    undone = BooleanField(default=False)

    @property
    def title(self) -> str:
        return f"{self.kind.capitalize()} {self.label}"

    @property
    def status(self) -> str:
        return "undone" if self.undone else self.state


class OperationFile(Row):
    id = AutoField()
    operation_id = IntegerField()
    path = TextField()  # relative to the workspace where inside it, with links resolved
    before = BlobField(null=True)  # compressed; None for no file
    after = BlobField(null=True)
    before_mode = IntegerField(null=True)
    after_mode = IntegerField(null=True)


class RevertMark(Row):
    id = AutoField()
    operation_id = IntegerField()
    edit_id = IntegerField()
    partial = BooleanField()


class Notice(Row):
    """The change feed: one row per session, given a new id whenever anything about it changes."""

    id = AutoField()
    session_uid = TextField()


TABLES = (
    *(Fact, Trace, RestorePoint, Tombstone, Withheld, Memory),
    *(Source, SourceProblem, Holding, Session, Turn, Chunk, Message, Edit, Usage, Beginning),
    *(Operation, OperationFile, RevertMark, Notice),
    *(ReplacedEdit, WatchedCall, UnknownEnd, Recording),
)
