"""The older ways to read a parameter in SQL, by which Databricks pastes its value in."""

import re

PASTED_IN_TASKS = re.compile(r"\{\{ *(\w+) *\}\}")
PASTED_IN_CELLS = re.compile(PASTED_IN_TASKS.pattern + r"|\$\{(\w+)\}|\$(\w++)(?!\$)")
