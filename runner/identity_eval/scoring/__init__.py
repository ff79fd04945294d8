"""The judge, rubrics and gates."""
