"""A bundle: its files merged, its target laid over them, and its references resolved."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jobs.formats.document import Map, Place, Seq, Unreadable, placed
from jobs.formats.merging import fold_overrides, kind_of, merge
from jobs.formats.presets import job_defaults
from jobs.formats.project import Project, Written
from jobs.formats.substitution import REFERENCE, Resolver, is_reference
from jobs.formats.variables import refuse_unused, variable_values
from jobs.spec.problems import did_you_mean, nearest

if TYPE_CHECKING:
    from jobs.formats.python.bundles import BundlePython

_SHARED: dict[str, Any] = dict.fromkeys(
    ("artifacts", "bundle", "presets", "resources", "run_as", "sync", "variables", "workspace"), Map
)
_SHARED |= {"permissions": Seq, "tables": Seq | Map, "streams": Seq | Map}
_TOP_LEVEL = _SHARED | {"include": Seq, "targets": Map, "environments": Map}
_TOP_LEVEL |= dict.fromkeys(("definitions", "experimental", "python", "scripts"), object)
_OF_A_TARGET = _SHARED | dict.fromkeys(("cluster_id", "compute_id", "default", "git", "mode"), object)
_USED = ("artifacts", "mode", "permissions", "presets", "run_as", "streams", "sync", "tables")
_TARGET_VARIABLES = ("DATABRICKS_BUNDLE_TARGET", "DATABRICKS_BUNDLE_ENV")


@dataclass
class Choices:
    """The options that files are loaded with, such as the target and the variables."""

    target: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    user_name: str = "user"
    environ: Mapping[str, str | None] = field(default_factory=dict)
    connection: str | None = None
    dialect: str | None = None


@dataclass
class Contents:
    """What files hold, whatever their format."""

    jobs: list[Written]
    #: Resolved top-level settings, such as `tables` and `sync`.
    config: Map = field(default_factory=Map)
    defaults: dict[str, Any] = field(default_factory=dict)
    #: What `${workspace.file_path}` is: the project's root, as a workspace would name it.
    file_path: str | None = None
    #: The files that a bundle includes.
    files: set[str] = field(default_factory=set)


def is_bundle(document: Any) -> bool:
    marks = {"bundle", "resources", "include", "targets"}
    if not isinstance(document, Map) or "tasks" in document:
        return False
    return bool(marks & document.keys()) or bool(document and document.keys() <= _TOP_LEVEL.keys())


def combined(documents: Iterable[Map], project: Project) -> Map:
    """The root file and the files that it includes, as one."""
    config = Map()
    for document in documents:
        document = _checked(document, _TOP_LEVEL, project)
        for kind, resources, place in list(document.section("resources").entries()):
            if not isinstance(resources, Map | None):
                raise Unreadable(f"resources.{kind} maps each key to its settings, as in `my_job:`.", place)
        known, added = (part.section("resources").section("jobs") for part in (config, document))
        for key in sorted(known.keys() & added.keys()):
            first = known.places[key]
            project.error(
                f"The job '{key}' is already defined at {first.file}:{first.line}.", added.places[key]
            )
            del added[key]
        config = merge(config, document, Place(""), project)
    return config


def choose_target(config: Map, choices: Choices, place: Place, project: Project) -> Map:
    """Names the project's target, and returns its settings."""
    name = "targets" if "targets" in config else "environments"
    targets = config.section(name)
    exported = next(filter(None, map(choices.environ.get, _TARGET_VARIABLES)), None) if targets else None
    wanted = choices.target or exported
    defaults = [key for key in targets if str(targets.section(key).get("default")).lower() == "true"]
    candidates = [wanted] if wanted else defaults or list(targets) or [project.target]
    if targets and (len(candidates) > 1 or candidates[0] not in targets):
        fault = f"There is no target '{wanted}'.{did_you_mean(wanted, targets)} " if wanted else ""
        message = f"{fault}Choose one of {', '.join(targets)} with -t, or mark just one as `default: true`."
        raise Unreadable(message, config.places.get(name, place))
    project.target = candidates[0]
    if not isinstance(targets.get(project.target), Map | None):
        raise Unreadable("A target is a mapping of settings.", targets.places[project.target])
    return _checked(targets.section(project.target), _OF_A_TARGET, project)


def resolved(
    config: Map,
    target: Map,
    saved: Map,
    git: dict[str, str],
    choices: Choices,
    place: Place,
    home: Path | None,
    project: Project,
) -> Contents:
    """`saved` holds the values of the target's variable-overrides.json, and `git` those of the checkout."""
    given = placed(dict(choices.variables), place)
    # A file taken out of its bundle declares nothing, so whatever is given counts as declared.
    declared = config.section("variables") if config.keys() & {"variables", "bundle"} else given
    values = variable_values(declared, target.section("variables"), saved, given, choices.environ, project)
    is_named = "bundle" in config
    config = _overlaid(config, target, project)
    scope = _scope(config, choices.user_name, git, place, project)
    scope.put("var", values, place)
    resolver = Resolver(scope, project)
    if python := _python(config, place, home, resolver):
        python.add_resources(scope["resources"])
        config.put("resources", scope["resources"], place)

    used = Map()
    for name, value, at in config.entries():
        if name in _USED:
            used.put(name, resolver.resolve(value, at), at)
    used = _checked(used, _OF_A_TARGET, project, is_resolved=True)
    for git_settings in (config.section("bundle").section("git"), config.section("git")):  # the target's wins
        if git_settings.get("branch"):
            at = git_settings.places["branch"]
            used.put("git_branch", resolver.resolve(git_settings["branch"], at), at)
    if is_named:
        used.put("bundle", None, place)
        project.bundle = _name(config, resolver, place)
    _report_other_resources(config, project)
    jobs = [
        Written(key, fold_overrides(resolver.resolve(node, at), project), at)
        for key, node, at in config.section("resources").section("jobs").entries()
    ]
    jobs = python.mutated(jobs) if python else jobs
    for job in jobs:
        if REFERENCE.search(job.key):
            project.error("A job's key cannot hold a reference. Put that in its name.", job.place)
    if declared is given:
        named = {re.split(r"[.\[]", name)[1] for name in resolver.values if name.startswith("var.")}
        refuse_unused(given.keys() - named, place, project)
    defaults = job_defaults(used, _short_name(choices.user_name), project)
    return Contents(jobs, used, defaults, str(resolver.resolve("${workspace.file_path}", place)))


def _python(config: Map, root: Place, home: Path | None, resolver: Resolver) -> "BundlePython | None":
    for section in (config, config.section("experimental")):
        if section.get("python"):
            from jobs.formats.python.bundles import BundlePython

            at = section.places["python"]
            return BundlePython(section["python"], at if at.file == root.file else root, home, resolver)
    return None


def _checked(section: Map, kinds: dict[str, Any], project: Project, *, is_resolved: bool = False) -> Map:
    """Until it is resolved, a reference may stand for a whole section."""
    sound = Map()
    for name, value, place in section.entries():
        if name not in kinds:
            if name not in section.anchor_keys:
                _report_unknown(name, kinds, place, project)
        elif isinstance(value, kinds[name]) or (not is_resolved and name in _USED and is_reference(value)):
            sound.put(name, value, place)
        elif value is not None:
            expected = "a mapping" if kinds[name] is Map else "a list"
            project.error(f"'{name}' must be {expected}, not {kind_of(value)}.", place)
    return sound


def _report_unknown(name: str, known: Iterable[str], place: Place, project: Project) -> None:
    """A misspelt section is an error: without it, a deploy would archive jobs or fire paused ones."""
    if guess := "resources.jobs" if name == "jobs" else nearest(name, known, 0.8):
        project.error(f"Unknown field '{name}'. Did you mean '{guess}'?", place)
    elif not name.startswith(("x-", ".", "_")):
        project.finding(f"Unknown field '{name}' has no effect.", place)


def _overlaid(config: Map, target: Map, project: Project) -> Map:
    overlaid = merge(config, Map(), Place(""), project)
    for name, value, place in target.entries():
        if name != "variables":
            base = None if name == "run_as" else config.get(name)
            overlaid.put(name, merge(base, value, place, project), place)
    return overlaid


def _scope(config: Map, user_name: str, git: dict[str, str], place: Place, project: Project) -> Map:
    short_name = _short_name(user_name)
    user = {"userName": user_name, "displayName": user_name, "short_name": short_name}
    workspace = {
        "current_user": user | {"domain_friendly_name": short_name.replace("_", "-")},
        "root_path": f"/Workspace/Users/{user_name}/.bundle/${{bundle.name}}/${{bundle.target}}",
        "file_path": "${workspace.root_path}/files",
        "artifact_path": "${workspace.root_path}/artifacts",
        "resource_path": "${workspace.root_path}/resources",
        "state_path": "${workspace.root_path}/state",
    }
    bundle = {"name": project.root.name or "bundle", "target": project.target, "environment": project.target}
    bundle["mode"] = config.get("mode") or ""
    scope = placed({"bundle": bundle | {"git": git}, "workspace": workspace, "resources": {}}, place)
    for name in list(scope):
        scope[name] = merge(scope[name], config.get(name), place, project)
    scope["bundle"]["git"] = merge(scope["bundle"]["git"], config.get("git"), place, project)
    return scope


def _short_name(user_name: str) -> str:
    return re.sub(r"[\W_]+", "_", user_name.partition("@")[0].lower()).strip("_")


def _name(config: Map, resolver: Resolver, place: Place) -> str:
    name = resolver.resolve(config.section("bundle").get("name"), place)
    if not isinstance(name, str | int | float) or not 0 < len(str(name)) <= 200:
        raise Unreadable("The bundle needs a name of at most 200 characters.", config.places["bundle"])
    return str(name)


def _report_other_resources(config: Map, project: Project) -> None:
    for kind, resources, place in config.section("resources").entries():
        if kind != "jobs" and nearest(kind, ["jobs"]):
            project.error(f"Unknown field '{kind}'. Did you mean 'jobs'?", place)
        elif kind != "jobs" and resources:
            keys = ", ".join(resources) if isinstance(resources, Map) else kind
            project.finding(f"These {kind} need a Databricks workspace, and are left out: {keys}.", place)
    if config.get("scripts"):
        project.finding("scripts are not run here.", config.places["scripts"])
    if config.section("experimental").get("scripts"):
        message = "experimental.scripts are not run here. Build with `artifacts` instead."
        project.finding(message, config["experimental"].places["scripts"])
    if config.section("experimental").get("pydabs"):
        message = "experimental.pydabs is no longer read by Databricks. Use the python section."
        project.error(message, config["experimental"].places["pydabs"])
