"""The archive's tables. A new archive is created from these; `schema.py` upgrades an older one.

Links are plain integers rather than peewee foreign keys, so reading an attribute never runs a query.
Times are milliseconds since 1970 in UTC.
"""

from peewee import SQL, AutoField, BlobField, BooleanField, CompositeKey, IntegerField, Model, Node, TextField
from playhouse.sqlite_ext import AutoIncrementField

from session_browser.domain.annotations import NO_LABELS, Standing
from session_browser.domain.messages import Part, Tokens
from session_browser.domain.paths import project_name
from session_browser.domain.records import QUALIFIER, Relation
from session_browser.domain.titles import DEFAULT_TITLE
from session_browser.store.binding import database


def _references(table: str, on_delete: str = "CASCADE") -> list[Node]:
    return [SQL(f"REFERENCES {table} ON DELETE {on_delete}")]


def _zero() -> list[Node]:
    """For a column that a migration has added."""
    return [SQL("DEFAULT 0")]


class BaseModel(Model):
    class Meta:
        database = database
        legacy_table_names = False
        only_save_dirty = True  # other statements of the same transaction may have changed the row


class ArchiveCreation(BaseModel):
    """One row: when the archive was made. What agents wrote before then does not count as unread."""

    time = IntegerField(primary_key=True)

    class Meta:
        table_name = "beginning"


class Source(BaseModel):
    """An agent's file, and how far it has been read."""

    id = AutoIncrementField()
    path = BlobField(constraints=[SQL("UNIQUE")])  # as the file system spells it; need not be valid Unicode
    agent = TextField()
    version = IntegerField()
    fingerprint = TextField(null=True)  # None until it has been read to its end
    missing = BooleanField(default=False)
    cursor = BlobField(null=True)  # last, so that reading the other columns skips it


class SourceProblem(BaseModel):
    id = AutoField()
    source_id = IntegerField(constraints=_references("source"))
    line = IntegerField(null=True)
    message = TextField()
    session = TextField(null=True)  # the agent's id of the one session that it concerns


class Session(BaseModel):
    id = AutoIncrementField()
    uid = TextField(constraints=[SQL("UNIQUE")])  # the id that people and programs see
    agent = TextField()
    source_id = TextField()  # the agent's own id
    file_id = IntegerField(null=True, constraints=_references("source", "NO ACTION"))  # holds its turns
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
    parent_id = IntegerField(null=True, constraints=_references("session", "SET NULL"))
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
    blank = BooleanField(default=False, constraints=_zero())  # its agent was opened, and nothing was asked

    repository = TextField(null=True)  # the main folder, if the workspace is a worktree
    seen = IntegerField(
        default=0, constraints=_zero()
    )  # the id of the last message that the window has shown

    machine = TextField(null=True)  # the host that it was copied from
    rewrites = IntegerField(default=0, constraints=_zero())  # see `growing.py`

    labels, standing = NO_LABELS, Standing()  # until `labels.attach` fills them in

    @property
    def title(self) -> str:
        if self.native:
            return self.custom_title or DEFAULT_TITLE
        return self.custom_title or self.source_title or self.first_prompt or "Untitled session"

    @property
    def own_id(self) -> str:
        return self.source_id.partition(QUALIFIER)[0]

    @property
    def folder(self) -> str | None:
        """On this machine. A folder here may only happen to have the path of another machine's project."""
        return self.location or (None if self.machine else self.workspace)

    @property
    def project_folder(self) -> str | None:
        return self.repository or self.location or self.workspace

    @property
    def project(self) -> str:
        return project_name(self.project_folder)

    @property
    def is_subagent(self) -> bool:
        return self.relation == Relation.SUBAGENT

    @property
    def is_transcript(self) -> bool:
        """Once the session that it repeats is deleted, it stands for itself again."""
        return self.relation == Relation.TRANSCRIPT and self.parent_id is not None


class SourceSession(BaseModel):
    """A file holds a session. Several can hold the same one: a copy, an export, a further part."""

    source_id = IntegerField(constraints=_references("source"))
    session_id = IntegerField(constraints=_references("session"))

    class Meta:
        table_name = "holding"
        primary_key = CompositeKey("source_id", "session_id")
        without_rowid = True


class Turn(BaseModel):
    id = AutoIncrementField()
    session_id = IntegerField(constraints=_references("session"))
    key = TextField()
    number = IntegerField()
    file_id = IntegerField(null=True)
    time = IntegerField(null=True)
    title = TextField(null=True)  # the start of its prompt
    started_by = TextField(null=True)
    # In a subagent: the turn that its work counts in.
    parent_turn_id = IntegerField(null=True, constraints=_references("turn", "SET NULL"))
    copied = BooleanField(default=False)
    abandoned = BooleanField(default=False)
    vanished = BooleanField(default=False)  # no longer in its source
    identity = TextField(null=True)  # see `TurnRecord`

    class Meta:
        constraints = (SQL("UNIQUE (session_id, key)"),)


class Chunk(BaseModel):
    """Bodies of one session's messages and edits, compressed together."""

    id = AutoIncrementField()
    session_id = IntegerField(constraints=_references("session"))
    data = BlobField()


class ChunkedModel(BaseModel):
    """A row whose body is a slice of a chunk."""

    id = AutoIncrementField()
    session_id = IntegerField(constraints=_references("session"))
    position = IntegerField()
    time = IntegerField(null=True)
    chunk_id = IntegerField()
    start = IntegerField()
    size = IntegerField()
    digest = IntegerField()  # of the whole record, so that reading it again writes nothing


class Message(ChunkedModel):
    turn_id = IntegerField(null=True)
    key = TextField()
    role = TextField()
    kind = TextField()
    uncertain = IntegerField(default=0)  # an Uncertainty
    child = TextField(null=True)
    mark = IntegerField(default=0, constraints=_zero())

    parts: list[Part]  # filled in by the queries that load bodies

    class Meta:
        constraints = (SQL("UNIQUE (session_id, key)"),)


class Edit(ChunkedModel):
    turn_id = IntegerField(constraints=_references("turn"))
    call = TextField()
    path = TextField()
    original_path = TextField(null=True)
    kind = TextField()
    fidelity = TextField()
    added = IntegerField(null=True)
    removed = IntegerField(null=True)
    recorded = IntegerField(null=True)  # if the recorder saw it: its rank among the edits that it saw

    class Meta:
        constraints = (SQL("UNIQUE (session_id, call, path)"),)


class ReplacedEdit(BaseModel):
    """An edit in a transcript that the recorder's own has replaced."""

    session_id = IntegerField(constraints=_references("session"))
    call = TextField()
    path = TextField()

    class Meta:
        primary_key = CompositeKey("session_id", "call", "path")
        without_rowid = True


class WatchedCall(BaseModel):
    """A command that ran between two of the recorder's snapshots."""

    session_id = IntegerField(constraints=_references("session"))
    call = TextField()

    class Meta:
        primary_key = CompositeKey("session_id", "call")
        without_rowid = True


class UnfinishedTurn(BaseModel):
    """A turn that the recorder saw begin, but not stop."""

    turn_id = IntegerField(primary_key=True, constraints=_references("turn"))

    class Meta:
        table_name = "unknown_end"


class Recording(BaseModel):
    """How far the recorder's events for a session have been imported."""

    session_id = IntegerField(primary_key=True, constraints=_references("session"))
    stamp = TextField()  # changes with the events and with the transcript
    complete = BooleanField()  # no change is still waiting for its turn


class Usage(BaseModel):
    session_id = IntegerField(constraints=_references("session"))
    key = IntegerField()  # a digest of the reader's key
    turn_id = IntegerField(null=True)
    time = IntegerField(null=True)
    model = TextField(null=True)
    input = IntegerField()
    output = IntegerField()
    cache_read = IntegerField()
    cache_write = IntegerField()
    hour_cache_write = IntegerField(default=0, constraints=_zero())
    fast = BooleanField(default=False, constraints=_zero())
    incomplete = BooleanField(default=False, constraints=_zero())

    class Meta:
        primary_key = CompositeKey("session_id", "key")
        without_rowid = True

    @property
    def tokens(self) -> Tokens:
        return Tokens(self.input, self.output, self.cache_read, self.cache_write)


class FactValue(BaseModel):
    """JSON text in two layers, so that what the user sets survives every import."""

    session_id = IntegerField(constraints=_references("session"))
    turn_id = IntegerField()  # 0 for the session itself
    name = TextField()
    source = TextField(null=True)
    own = TextField(null=True)

    class Meta:
        table_name = "fact"
        primary_key = CompositeKey("session_id", "turn_id", "name")


class Trace(BaseModel):
    id = AutoField()
    session_id = IntegerField(constraints=_references("session"))
    key = TextField()
    step = TextField()  # JSON

    class Meta:
        constraints = (SQL("UNIQUE (session_id, key)"),)


class RestorePoint(BaseModel):
    id = AutoField()
    session_id = IntegerField(constraints=_references("session"))
    set_aside = BooleanField()  # by a rewind, for an unrewind to bring back
    messages = IntegerField()
    state = BlobField()


class Tombstone(BaseModel):
    """An imported session that the user deleted, and that imports therefore skip."""

    id = AutoField()
    uid = TextField(constraints=[SQL("UNIQUE")])
    file_id = IntegerField(null=True, constraints=_references("source", "NO ACTION"))


class SourceTombstone(BaseModel):
    """A file holds a deleted session."""

    source_id = IntegerField(constraints=_references("source", "NO ACTION"))
    uid = TextField(constraints=_references("tombstone (uid)"))

    class Meta:
        table_name = "withheld"
        primary_key = CompositeKey("source_id", "uid")
        without_rowid = True


class Memory(BaseModel):
    """A question and its answer, copied out so that they outlive their session."""

    id = AutoField()
    key = TextField(constraints=[SQL("UNIQUE")])
    time = IntegerField()
    session_uid = TextField()
    title = TextField()
    workspace = TextField(null=True)
    project_id = TextField(null=True)
    user_message_id = TextField()
    assistant_message_id = TextField()
    user_text = TextField()
    assistant_text = TextField()


class Operation(BaseModel):
    """One entry of the revert journal. It outlives its session."""

    id = AutoIncrementField()
    kind = TextField()  # revert, reapply or undo
    state = TextField()  # an OperationState
    label = TextField()
    session_uid = TextField(null=True)
    workspace = TextField()
    time = IntegerField()
    token = TextField()  # names its temporary files
    stamp = TextField()  # identifies its marker file
    folders = TextField()  # JSON: the folders it creates
    undoes_id = IntegerField(null=True, constraints=_references("operation", "NO ACTION"))
    undone = BooleanField(default=False)
    purged = BooleanField(default=False, constraints=_zero())  # only its marks are left

    @property
    def title(self) -> str:
        return f"{self.kind.capitalize()} {self.label}"

    @property
    def status(self) -> str:
        return "undone" if self.undone else self.state


class OperationFile(BaseModel):
    id = AutoField()
    operation_id = IntegerField(constraints=_references("operation"))
    path = TextField()  # relative to the workspace where inside it, with links resolved
    before_mode = IntegerField(null=True)
    after_mode = IntegerField(null=True)
    before = BlobField(null=True)  # compressed; None for no file
    after = BlobField(null=True)


class RevertMark(BaseModel):
    id = AutoField()
    operation_id = IntegerField(constraints=_references("operation"))
    edit_id = IntegerField(constraints=_references("edit"))
    partial = BooleanField()


class RevertedTurn(BaseModel):
    id = AutoField()
    operation_id = IntegerField(constraints=_references("operation"))
    turn_id = IntegerField(constraints=_references("turn"))


class ProjectMark(BaseModel):
    """A file of a working tree's or a branch's diff that has been reviewed."""

    folder = TextField()
    path = TextField()
    digest = TextField()  # of both sides, as they were seen

    class Meta:
        primary_key = CompositeKey("folder", "path", "digest")
        without_rowid = True


class Unindexed(BaseModel):
    """A message that is not in the word index yet."""

    id = IntegerField(primary_key=True)


class ErasedText(BaseModel):
    """Enough to recognise a text, and not to recover it. See `erased.py`."""

    id = AutoField()
    length = IntegerField()
    offset = IntegerField()
    anchor = BlobField()
    checksum = IntegerField()
    salt = BlobField()
    digest = BlobField()


class SessionChange(BaseModel):
    """The change feed: one row per session, given a new id whenever anything about it changes."""

    id = AutoIncrementField()
    session_uid = TextField(constraints=[SQL("UNIQUE")])

    class Meta:
        table_name = "notice"


class Run(BaseModel):
    """A session's active run. Ending the run deletes the row."""

    session_id = IntegerField(primary_key=True, constraints=_references("session"))
    uid = TextField(constraints=[SQL("UNIQUE")])
    started_at = IntegerField()
    active_at = IntegerField()
    client = TextField(null=True)
    agent = TextField(null=True)
    profile = TextField(null=True)
    stopping = BooleanField(default=False)


class Event(BaseModel):
    id = AutoIncrementField()
    type = TextField()
    session_uid = TextField()
    run = TextField(null=True)
    time = IntegerField()
    properties = BlobField()  # JSON


class PermissionRule(BaseModel):
    id = AutoIncrementField()
    session_id = IntegerField(constraints=_references("session"))
    permission = TextField()
    pattern = TextField()
    action = TextField()
    literal = BooleanField()  # made by answering a question, so a star in it is no wildcard


class PermissionRequest(BaseModel):
    id = AutoField()
    uid = TextField(constraints=[SQL("UNIQUE")])
    session_id = IntegerField(constraints=_references("session"))
    run = TextField()
    permission = TextField()
    pattern = TextField()
    tool = TextField()
    arguments = BlobField()  # JSON
    status = TextField()
    time = IntegerField()


class WorkspaceOverride(BaseModel):
    session_id = IntegerField(primary_key=True, constraints=_references("session"))
    expires = IntegerField()


class TranscriptLink(BaseModel):
    """An agent's own session, by the agent's id, that repeats a run of one of ours."""

    source_id = TextField(primary_key=True)
    session_id = IntegerField(constraints=_references("session"))


def _index(model: type[Model], name: str, columns: str, where: str = "", *, unique: bool = False) -> None:
    """Named by hand, so that a migration can refer to it. SQLite takes no parameters in `where`."""
    fields = [getattr(model, column) for column in columns.split()]
    model.add_index(*fields, name=name, unique=unique, where=SQL(where) if where else None)


_index(SourceProblem, "source_problem_source", "source_id")
_index(Session, "session_source", "source_id")
_index(Session, "session_file", "file_id")
_index(Session, "session_parent", "parent_id", "parent_id IS NOT NULL")
_index(Session, "session_parent_source", "parent_source_id", "parent_source_id IS NOT NULL")
_index(Session, "session_name", "user name", "name IS NOT NULL", unique=True)
_index(Session, "session_clock", "updated_at", "native")
_index(SourceSession, "holding_session", "session_id")
_index(Turn, "turn_order", "session_id number")
_index(Turn, "turn_parent", "parent_turn_id", "parent_turn_id IS NOT NULL")
_index(Turn, "turn_first", "key", "number = 1")
_index(Turn, "turn_identity", "identity", "number = 1")
_index(Chunk, "chunk_session", "session_id")
_index(Message, "message_order", "session_id position")
_index(Message, "message_turn", "turn_id")
_index(Message, "message_child", "session_id child position", "child IS NOT NULL")
_index(Message, "message_by_user", "session_id position", "role = 'user'")
_index(Edit, "edit_turn", "turn_id")
_index(Edit, "edit_path", "path")
_index(Edit, "edit_original_path", "original_path", "original_path IS NOT NULL")
_index(Edit, "edit_recorded", "session_id", "recorded IS NOT NULL")
_index(Edit, "edit_order", "session_id position")
_index(RestorePoint, "restore_point_session", "session_id")
_index(SourceTombstone, "withheld_uid", "uid")
_index(OperationFile, "operation_file_operation", "operation_id")
_index(RevertMark, "revert_mark_edit", "edit_id")
_index(RevertedTurn, "reverted_turn_turn", "turn_id")
_index(Event, "event_run", "run")
_index(Event, "event_time", "time")
_index(PermissionRule, "permission_rule_session", "session_id")

TABLES: tuple[type[Model], ...] = (
    *(model for model in BaseModel.__subclasses__() if model is not ChunkedModel),
    Message,
    Edit,
)
