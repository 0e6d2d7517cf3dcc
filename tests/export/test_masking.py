import base64
import io
import json
import re
from urllib.parse import quote

import msgspec
import pytest

from session_browser import settings
from session_browser.domain.annotations import Anchor, Comment, Fact
from session_browser.domain.errors import Invalid, Refused
from session_browser.domain.messages import Action, Text, ToolCall
from session_browser.export.formats import export
from session_browser.export.masking.custom import CustomPatterns
from session_browser.export.masking.redactor import Redactor
from session_browser.store import edits, facts, messages, sessions
from tests.export.building import changed, exported, import_bytes, one_turn
from tests.export.planted import CALL, COMMIT, IMAGE, PASSWORD, SIGNATURE, TAILS, TOKENS, plant
from tests.export.shapes import CODE, SHAPES, planted

BODY = [base64.b64encode(bytes(range(n, n + 48))).decode() for n in range(130, 140)]
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))


def with_base64_decoded(data):
    runs = re.findall(rb"[A-Za-z0-9+/]{16,}", data)
    return b"\n".join([data, *(base64.b64decode(run[: len(run) // 4 * 4]) for run in runs)])


def fidelities(archive):
    with archive.reading():
        return {edit.path: edit.fidelity for edit in edits.of_turns(sessions.resolve("s"))}


@pytest.mark.parametrize("kind", ["md", "html", "json", "atif"])
def test_no_planted_secret_is_in_a_masked_export(archive, kind):
    plant(archive)
    secrets = [*(tail[:12] for tail in TAILS.values()), PASSWORD, "alice"]

    def leaked(**choices):
        data = with_base64_decoded(exported(archive, kind, **choices))
        return [secret for secret in secrets if secret.encode() in data]

    assert len(leaked()) >= (len(secrets) if kind == "json" else 9)
    assert leaked(masked=True) == leaked(masked=True, turns=frozenset({2})) == []


def test_hashes_ids_signatures_and_images_stay_whole(archive):
    plant(archive)
    (session,) = json.loads(exported(archive, "json", masked=True))["sessions"]
    call, _, raw, image = (message["parts"][0] for message in session["turns"][0]["messages"][2:6])
    assert (session["commit"], session["workspace"], call["id"]) == (COMMIT, "~/shop", CALL)
    assert call["result"] == f"GH=[masked:github-token]\nDB_PASSWORD=[masked:password]\n{COMMIT}\n~/shop/.env"
    assert (raw["data"]["signature"], image["data"]) == (SIGNATURE, IMAGE)


def test_an_image_in_which_a_pattern_matches_by_chance_stays_whole(archive):
    image = f"{IMAGE[:400]}+AIza{'b' * 35}{IMAGE[400:]}"
    one_turn(archive, parts=[ToolCall("Read", arguments=image, result=f"![](data:image/png;base64,{image})")])
    assert exported(archive, "json", masked=True) == exported(archive, "json")


def test_a_patch_that_holds_a_secret_is_refused_by_file_and_line(archive):
    plant(archive)
    with pytest.raises(Refused, match=r"removed.py:1, store.bin, hunk.txt:1"):
        export(archive, "s", "patch", out := io.BytesIO())
    assert out.getvalue() == b""
    assert TOKENS["removed"].encode() in exported(archive, "patch", masked=False)
    assert b"+two" in exported(archive, "patch", masked=True, turns=frozenset({2}))


@pytest.mark.parametrize("shape", SHAPES)
def test_a_secret_is_masked_in_every_shape(archive, shape):
    command, output, secret = planted(shape)
    one_turn(archive, parts=[ToolCall("Bash", result=output, action=Action.RUN, summary=command)])
    assert secret.encode() in exported(archive, "json")
    assert secret.encode() not in exported(archive, "json", masked=True)


@pytest.mark.parametrize("code", CODE)
def test_code_stays_code(code):
    assert Redactor(CustomPatterns()).value(code) == code


@pytest.mark.parametrize(
    "disguise",
    [lambda text: quote(text, safe=""), lambda t: f"{t[:9]}\n{t[9:]}", lambda t: f"{t[:9]}\x1b[0m{t[9:]}"],
)
def test_a_secret_is_masked_wherever_else_it_stands_in_disguise(archive, disguise):
    secret = "h4rbour/lantern+9orchard"
    one_turn(archive, parts=[Text(f"Trying {disguise(secret)} now"), Text(f"DB_PASSWORD={secret}")])
    text = exported(archive, "md", masked=True)
    assert (b"h4rbour" in text, b"9orchard" in text, b"Trying" in text) == (False, False, True)


def test_an_export_of_one_turn_quotes_no_other(archive):
    plant(archive)
    for kind in ("md", "html", "json", "atif", "pr"):
        text = exported(archive, kind, turns=frozenset({2}))
        assert (b"Rotate" in text, b"Please use" in text, b"Initech" in text) == (False, False, True)


def test_the_pull_request_preset_fits_a_description(archive):
    long = "".join(f"line {n} of a long file\n" for n in range(900)).encode()
    changes = [changed(f"file{n}.txt", None, long) for n in range(40)]
    one_turn(archive, "Write them all", [Text("All written.")], changes)
    text = exported(archive, "pr", masked=True).decode()
    assert len(text) <= 65_536
    assert all(words in text for words in ("Write them all", "All written.", "and 28 more files"))


def test_the_findings_say_where_without_giving_the_secret_away(archive):
    plant(archive)
    lines = [*map(str, export(archive, "s", "md", io.BytesIO()).findings)]
    assert "password        21 characters  3 times, first in turn 1" in lines
    assert not any(tail[:4] in line for tail in TAILS.values() for line in lines)


def test_a_masked_edit_imports_as_unknown_until_the_real_session_arrives(archive, fresh, tmp_path):
    plant(archive)
    import_bytes(fresh, tmp_path / "masked.json", exported(archive, "json", masked=True))
    unknown = dict.fromkeys(("removed.py", "store.bin", "hunk.txt"), "unknown")
    assert fidelities(fresh) == unknown | {"clean.py": "exact", "earlier.py": "patch"}
    assert json.loads(exported(fresh, "json"))["partial"] is True

    import_bytes(fresh, tmp_path / "whole.json", exported(archive, "json"))
    assert fidelities(fresh) == fidelities(archive)
    assert "partial" not in json.loads(exported(fresh, "json"))
    assert exported(fresh, "md") == exported(archive, "md")


@pytest.mark.parametrize("choices", [{"masked": True}, {"turns": frozenset({2})}])
def test_a_masked_or_shortened_copy_never_replaces_a_session(archive, fresh, tmp_path, choices):
    plant(archive)
    import_bytes(fresh, tmp_path / "whole.json", exported(archive, "json"))
    newer = exported(archive, "json", **choices).replace(b"2023-11-", b"2024-11-")
    for each in (archive, fresh):
        before = exported(each, "json")
        import_bytes(each, tmp_path / "copy.json", newer)
        assert exported(each, "json") == before


def test_the_users_own_patterns_are_masked_and_a_bad_one_stops_the_export(archive):
    plant(archive)
    settings.save(mask_patterns=["(?i)initech"])
    assert b"at [masked:own-pattern]" in exported(archive, "md", masked=True)
    settings.save(mask_patterns=["(unclosed"])
    with pytest.raises(Invalid, match="unclosed"):
        exported(archive, "md", masked=True)


def test_a_line_on_which_one_secret_replaced_another_still_shows(archive):
    one_turn(archive, changes=[changed("a", *(f"k={TOKENS[n]}\n".encode() for n in ("raw", "fact")))])
    assert b"-k=[masked:github-token]\n+k=[masked:github-token]\n" in exported(archive, "md", masked=True)


def test_a_private_key_is_masked_even_where_its_header_is_out_of_sight(archive):
    key = "\n".join([BEGIN, *BODY, END, ""])
    listing = "\n".join(f"{n:>4}\t{line}" for n, line in enumerate(key.split("\n")[:4]))
    shorter = key.replace(f"{BODY[5]}\n", "")
    one_turn(
        archive,
        parts=[ToolCall("Read", result=listing)],
        changes=[changed("k", key.encode(), shorter.encode())],
    )
    text = exported(archive, "md", masked=True).decode()
    assert [line for line in BODY if line in text] == []
    assert "\n-[masked:private-key]\n" in text


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("id AKIA" + "ABCDEFGH23456789.", "id [masked:aws-key]."),
        ("sk-ant-" + "api03-abcdefghij_klmnopqrs-AA, ok", "[masked:api-key], ok"),
        ("sk_live_" + "a1" * 30, "[masked:stripe-key]"),
        ("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln-bmF0_dXJl end", "[masked:jwt] end"),
        ("postgres://app:p@ss@db/x", "postgres://app:[masked:password]@db/x"),
        ("Authorization: Bearer abcdefghijkl", "Authorization: Bearer [masked:authorization]"),
        ("api_key: 9f8e7d6c5b4a", "api_key: [masked:secret]"),
        ("\x1b[31mgh" + "p_\x1b[0m" + "a" * 36, "[masked:github-token]"),
        ({"password": "swordfish", "key": "a1b2c3d4"}, {"password": "[masked:password]", "key": "a1b2c3d4"}),
        (r"C:\Users\Ann Lee\x and c:/users/bob", r"~\x and ~"),
        ("file:///Users/ann/x /mnt/c/Users/ann/y /srv/me/z", "file://~/x ~/y ~/z"),
        ("/home/ann/.agent/-home-ann-shop/1", "~/.agent/~-shop/1"),
        ("token = get_token(user1)\npassword: str\nmax_tokens=4096\nsecret = self.secret2", None),
        ("src/home/index.ts https://example.com/home/news /srv/men task-1234567890123456789012", None),
        ("PASSWORD=$FROM_ENV http://localhost:8080/a@b 550e8400-e29b-41d4-a716-446655440000", None),
    ],
)
def test_secrets_are_told_from_code(given, expected):
    assert Redactor(CustomPatterns(home="/srv/me")).value(given) == (expected or given)


def test_notes_tags_and_review_comments_are_masked_and_still_import(archive, fresh, tmp_path):
    one_turn(archive)
    secret, path = TOKENS["fact"], "/home/alice/notes.txt"
    comment = Comment("1", "t", path, True, Anchor(1, secret, (secret,)), (f"-{secret}",), f"Rotate {secret}")
    with archive.writing():
        (turn,) = messages.turns(session := sessions.resolve("s"))
        facts.put(session.id, Fact.NOTE, secret)
        facts.put(session.id, Fact.TAGS, [secret])
        facts.put(session.id, Fact.COMMENTS, msgspec.to_builtins([comment]), turn.id)
        facts.put(session.id, Fact.REVIEWED, {path: ["a", "b"]}, turn.id)

    assert exported(archive, "json").count(secret.encode()) == 6
    masked = exported(archive, "json", masked=True)
    assert (secret.encode() in masked, b"alice" in masked, b"Rotate [masked" in masked) == (
        False,
        False,
        True,
    )
    report = import_bytes(fresh, tmp_path / "masked.json", masked)
    assert (report.added, report.problems) == (1, [])
