"""Finding a scorer by name."""

from identity_eval.config.compose import Composed, Composer
from identity_eval.config.settings import Settings
from identity_eval.core.errors import InputError
from identity_eval.core.paths import DATA_ROOT
from identity_eval.core.schema import suggestion
from identity_eval.scoring.rubric import RubricEntry, build_rubric
from identity_eval.scoring.scorer import RatesText

_ALIASES = {"hedge": "hedge_rate"}


def find_scorer(name: str, composer: Composer, settings: Settings) -> RubricEntry:
    """Looks in the configured rubric first, and then in the shipped ones."""
    name = name.strip().lower()
    wanted = _ALIASES.get(name, name)
    entries = {entry.name: entry for entry in settings.scorers}
    for path in sorted(DATA_ROOT.glob("conf/rubric/*.yaml")):
        if wanted not in entries:
            scorers = Composed.of(composer.load([f"rubric={path.stem}"])).values["rubric"]["scorers"]
            entries = {entry.name: entry for entry in build_rubric(scorers)} | entries
    readers = [*_ALIASES, *(key for key, entry in entries.items() if isinstance(entry.scorer, RatesText))]
    if wanted not in readers:
        problem = f"'{name}' does not score single texts" if wanted in entries else f"unknown scorer '{name}'"
        raise InputError(f"{problem}.{suggestion(name, readers)} Choose from: {', '.join(readers)}")
    return entries[wanted]
