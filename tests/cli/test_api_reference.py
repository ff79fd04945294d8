"""The API reference is complete and up to date."""

from identity_eval import api
from tests.support.api_reference import PAGE, page, topics


def test_the_reference_matches_the_docstrings():
    assert PAGE.read_text(encoding="utf-8") == page(), "docs/api.md is out of date: run `make api-docs`"


def test_every_name_is_listed_under_exactly_one_topic():
    listed = [entry.name for entries in topics().values() for entry in entries]
    assert listed == api.__all__
    assert sorted(listed) == sorted(name for name in vars(api) if not name.startswith("_"))


def test_a_user_meets_about_a_dozen_names_first():
    assert len(next(iter(topics().values()))) <= 14


def test_every_name_has_a_description():
    missing = [entry.name for entries in topics().values() for entry in entries if not entry.description]
    assert not missing, "give each a docstring or, for a constant or an alias, a comment in api.__all__"
