"""The parts that models play. Each is a config group with the same presets and keys."""

from typing import Literal, get_args

Role = Literal["model", "judge", "user", "writer"]

ROLES: tuple[Role, ...] = get_args(Role)
# Every role but the subject's.
HELPERS = ROLES[1:]
