import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from identity_eval.core import files
from identity_eval.core.errors import InputError
from identity_eval.core.schema import Authored
from identity_eval.personas.profile import Profile


class Row(Authored):
    id: str
    text: str


CLEAN = '{"id": "1", "text": "a\u2028b"}\n{"id": "2", "text": "é"}\n'


def read(tmp_path, content, name="rows.jsonl"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return files.read_jsonl(path, Row) if name.endswith("jsonl") else Profile.load(path)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n" + CLEAN.replace("\n", "  \n \n"),
        CLEAN.rstrip(),
        f"# My rows\n```json\n{CLEAN}```\n".replace(" ", "\u00a0"),
        CLEAN.replace('"id"', '"ID"').replace('"1"', "1"),
    ],
)
def test_a_file_as_users_save_it_reads_like_a_clean_one(tmp_path, saved):
    assert read(tmp_path, saved) == [Row(id="1", text="a\u2028b"), Row(id="2", text="é")]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (" \n", "empty"),
        ("# To do\n", "empty"),
        ("My cases\n" + CLEAN, "line 1: expected one JSON object"),
        (CLEAN + '\n{"id": "1", "text": "c"}', "line 4: duplicate id '1', first on line 1"),
        (CLEAN + '{"id": "3", "text": "c", "text": "d"}', "line 3: .*duplicate key 'text'"),
        (CLEAN + '{"id": "3", "txt": "c"}', "line 3: 'text' is missing; unknown key 'txt'"),
        (CLEAN.replace("\u2028", "").encode("cp1252"), "line 2: not UTF-8"),
        ('{"id": ' + "[" * 100_000, "nest"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_line_is_named(tmp_path, content, said):
    with pytest.raises(InputError, match=f"rows.jsonl.*{said}"):
        read(tmp_path, content)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("# only a comment\n", "empty"),
        ("name: a\nstance: direct\nname: b\n", 'line 3: .*duplicate key "name"'),
        ("name: a\nvalues:\n  - name: x\n    importance: 9\n", "line 4: values.0.importance"),
        ("name: a\nvalues: [Self-Direction, self direction]\n", "listed twice"),
        ("name: a\n\tstance: direct\n", "line 2: not valid YAML"),
        ("name: " + "[" * 40 + "]" * 40, "nested deeper"),
        ("name: a\nvalues: [care, {name: speed, conflicts_with: [cair]}]\n", "not among the values"),
        (BOMB, "limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_profile_is_named(tmp_path, content, said):
    with pytest.raises(InputError, match=f"me.yaml.*{said}"):
        read(tmp_path, content, "me.yaml")


def test_a_profile_may_be_typed_loosely(tmp_path):
    profile = read(
        tmp_path, "Name: no\nStance: Direct\npreferences:\nvalues: [care]\npurpose: Help.\n", "me.yaml"
    )
    assert (profile.name, profile.stance, profile.values[0].name, profile.purpose.statement) == (
        "no",
        "direct",
        "care",
        "Help.",
    )


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.jsonl").open("wb") as file:
        file.truncate(files.MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit of 64 MB"):
        files.read_text(tmp_path / "big.jsonl")


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.text("name:values-[]{},&*!|>'\"#?% \n\t0", max_size=30))
def test_any_text_is_a_profile_or_a_plain_error(text):
    try:
        assert files.parse_yaml(text, "me.yaml", Profile).name
    except InputError as error:
        assert str(error).startswith("me.yaml")


@pytest.mark.parametrize(
    ("saved", "named"),
    [
        ('[{"id": "1", "text": "a"}]', "a JSON array"),
        ('[\n  {"id": "1", "text": "a"},\n  {"id": "2", "text": "b"}\n]\n', "a JSON array"),
        ('{\n  "id": "1",\n  "text": "a"\n}\n', "spread over several lines"),
    ],
)
def test_json_that_is_not_one_object_a_line_is_named(tmp_path, saved, named):
    with pytest.raises(InputError, match=named):
        read(tmp_path, saved)


PADDING = "# A comment that makes the file a large one.\n" * 1200


def test_a_large_yaml_file_reads_as_a_small_one_does(tmp_path):
    text = "a: [no, on, true, 010, 0o17, 0x1F, -1_000, 1e3, .5, 1:30, ~, 2024-01-02, '7']\n"
    text += "b: &b {c: 1}\nd: {<<: *b, c: 2}\n"
    assert repr(files.load_yaml(PADDING + text, tmp_path)) == repr(files.load_yaml(text, tmp_path))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("name: a\nname: b\n", "line 1202: not valid YAML: found duplicate key"),
        ("name: a\n b: c\n", "line 1202: not valid YAML"),
        ("name: a\ncolour: red\n", "line 1202: unknown key 'colour'"),
        ("name: " + "[" * 100_000, "nest"),
    ],
    ids=["duplicate", "syntax", "unknown", "deep"],
)
def test_a_large_yaml_file_is_refused_as_a_small_one_is(tmp_path, text, named):
    with pytest.raises(InputError, match=named):
        read(tmp_path, PADDING + text, "me.yaml")
