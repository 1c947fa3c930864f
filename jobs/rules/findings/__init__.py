"""Finding dependencies, conditions and parameters that are valid, but probably not what their author meant.

The search may miss a finding, but it never reports one that cannot happen.
"""

from itertools import islice
from typing import Any

from jobs.rules.findings.finding import Finding, Findings
from jobs.rules.findings.indirect_failures import indirect_failures
from jobs.rules.findings.masked_failures import masked_failures
from jobs.rules.findings.never_runs import never_runs
from jobs.rules.findings.overridden_parameters import overridden_parameters
from jobs.rules.findings.samples import Samples
from jobs.rules.findings.unset_values import unset_values
from jobs.rules.findings.worlds import TooMuchWork
from jobs.spec.job import Job
from jobs.spec.problems import Refused

_MOST_OF_A_KIND = 20


def findings(job: Job) -> Findings:
    """The findings within one flow. For those between flows, see `circles`."""
    found: list[Finding] = []
    try:
        samples = Samples(job)
        cut_short = not samples.has_every_choice
        for search in (masked_failures, unset_values, indirect_failures, never_runs, overridden_parameters):
            results = search(samples)
            found += islice(results, _MOST_OF_A_KIND)
            cut_short |= any(results)
    except TooMuchWork:
        cut_short = True
    position = {task.task_key: index for index, task in enumerate(job.tasks)}
    return Findings(tuple(sorted(found, key=lambda finding: position[finding.task])), cut_short)


def apply_fix(job: Job, finding_id: str) -> dict[str, Any]:
    """The definition after the fix of the finding with this id."""
    for finding in findings(job).items:
        if finding.id == finding_id and finding.fix:
            return finding.fix.applied(job, finding.task)
    raise Refused("That finding no longer applies, so nothing was changed.")
