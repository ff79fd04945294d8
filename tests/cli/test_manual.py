import re

import pytest

from identity_eval.core.files import load_yaml, read_text
from identity_eval.core.paths import DATA_ROOT

PAGES = [DATA_ROOT / "README.md", *sorted(DATA_ROOT.glob("docs/*.md"))]


def shipped_keys():
    def read(path):
        return {key: value for key, value in load_yaml(read_text(path), path).items() if key != "defaults"}

    for key, value in read(DATA_ROOT / "conf/config.yaml").items():
        yield from (f"{key}.{inner}" for inner in value) if isinstance(value, dict) else [key]
    yield from (f"model.{key}" for key in read(DATA_ROOT / "conf/model/_settings.yaml"))
    for path in DATA_ROOT.glob("conf/arm/*.yaml"):
        yield from (f"arm.{key}" for key in read(path))
    for path in DATA_ROOT.glob("conf/lane/*.yaml"):
        yield from (f"lane.{key}" for key in read(path)["lane"])


def test_every_shipped_key_is_in_a_table():
    rows = "\n".join(line for page in PAGES for line in page.read_text().splitlines() if line.startswith("|"))
    keys = {key for key in shipped_keys() if not key.endswith((".name", "._target_"))}
    listed = {key for key in keys if re.search(rf"`(?:{key}|{key.rpartition('.')[2]})[`=.]", rows)}
    assert len(keys) > 50 and sorted(keys - listed) == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
