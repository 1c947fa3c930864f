"""Loads a job file, a bundle, Python or a Snowflake script. Bad input gives errors, never an exception."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path, PurePath

from jobs.formats import bundle, folder
from jobs.formats.assembly import Draft, add_jobs, drafts_of, named_parts
from jobs.formats.bundle import Choices, Contents
from jobs.formats.document import Map, Place, Unreadable, assign, find, locate, placed
from jobs.formats.identity import identify
from jobs.formats.job_files import as_bundle, bare_contents
from jobs.formats.paths import absolute, is_elsewhere, localise_file_path, mentions, settle_paths
from jobs.formats.project import Diagnostic, Project, Written
from jobs.formats.revisions import check_revisions, git_details
from jobs.formats.variables import refuse_unused
from jobs.formats.yaml_parser import TOO_DEEP, decoded, read, refuse_fence
from jobs.spec.tables import StreamSpec, TableSpec
from jobs.spec.triggers import FOLDER_PATHS


def load(
    path: Path,
    *,
    target: str | None = None,
    variables: Mapping[str, str] | None = None,
    user_name: str = "user",
    connection: str | None = None,
    dialect: str | None = None,
    exported: Mapping[str, str | None] = {},
) -> Project:
    """Loads a file or a bundle's folder. A file that a bundle includes is loaded as part of that bundle.

    A Snowflake script's tasks use `connection`, and are translated if a sqlglot `dialect` is named.
    `exported` is that of an earlier load's project, and takes the place of those environment variables.
    """
    path = Path(os.path.realpath(path))
    choices = Choices(target, variables or {}, user_name, {**os.environ, **exported}, connection, dialect)
    project = Project(path.parent, "")
    return _guarded(project, lambda faults: _load_files(path, choices, faults, project))


def load_text(
    name: str,
    text: str | bytes,
    *,
    target: str | None = None,
    variables: Mapping[str, str] | None = None,
    user_name: str = "user",
    connection: str | None = None,
    dialect: str | None = None,
    files: Collection[str] = (),
) -> Project:
    """Loads one file's content, reading nothing from the disk or the environment.

    Paths stay as they are written; those that are not among `files` are reported as missing.
    """
    choices = Choices(target, variables or {}, user_name, {}, connection, dialect)
    project = Project(Path(), PurePath(name).stem)

    def work(faults: list[Unreadable]) -> None:
        contents = _contents(decoded(text, name), Place(name, 1), None, choices, faults, project)
        drafts = drafts_of(contents, project)
        for mention in (mention for draft in drafts for mention in mentions(*draft)):
            if mention.is_code and mention.text not in files and not is_elsewhere(mention.text):
                message = f"The file {mention.text} is not here. `headrace deploy` uploads a project's files."
                project.missing.append(mention.written.diagnostic(mention.problem(message)))
        _finish(contents, drafts, None, project)

    return _guarded(project, work)


def _guarded(project: Project, work: Callable[[list[Unreadable]], None]) -> Project:
    faults: list[Unreadable] = []
    try:
        work(faults)
    except Unreadable as fault:
        faults.append(fault)
    except RecursionError:  # variables can nest, one inside the next, deeper than any one file
        project.errors.append(Diagnostic(TOO_DEEP))
    project.errors += [Diagnostic(str(fault), *fault.place) for fault in faults]
    for diagnostics in (project.errors, project.findings, project.missing):
        diagnostics[:] = sorted(dict.fromkeys(diagnostics), key=lambda d: (d.file or "", d.line or 0))
    return project


def _load_files(path: Path, choices: Choices, faults: list[Unreadable], project: Project) -> None:
    asked = folder.entry_file(path)
    file = folder.including_bundle(asked) or asked
    home = project.root = file.parent
    place = Place(file.name, 1)
    contents = _contents(folder.text_of(file, file.name), place, home, choices, faults, project)
    is_development = str(contents.config.get("mode")).lower() == "development"
    identify(file, choices.user_name if is_development else None, project)
    drafts = drafts_of(contents, project)
    if file != asked:
        keys = folder.mapping_in(asked, home, []).section("resources").section("jobs")
        drafts = [(written, settings) for written, settings in drafts if written.key in keys]
    named = [mention for draft in drafts for mention in mentions(*draft)]
    project.sources = folder.sources_of(contents.config, place, home, project)
    project.sources.builds = folder.builds_of(contents.config, named, place, home)
    check_revisions(contents.config, named, contents.files | {file.name}, project)
    settle_paths(named, contents.file_path, file.name in folder.ROOT_FILES, project)
    for written, settings in drafts if contents.file_path else ():
        project.findings += map(written.diagnostic, localise_file_path(settings, str(contents.file_path)))
    _finish(contents, drafts, home, project)


def _contents(
    text: str, place: Place, home: Path | None, choices: Choices, faults: list[Unreadable], project: Project
) -> Contents:
    if choices.target is not None and not re.fullmatch(r"\w[\w .-]{0,199}", choices.target):
        raise Unreadable("A target's name has 1 to 200 letters, digits, '_', '-' or '.'.", Place(place.file))
    project.target = choices.target or project.target
    refuse_fence(text, place.file)
    if place.file.lower().endswith(".sql"):
        from jobs.formats.snowflake.flows import script_contents  # sqlglot is slow to import

        return script_contents(text, place.file, choices, project)
    if place.file.endswith(".py") and home:
        from jobs.formats.python.snowflake import is_snowflake_script, recorded_statements

        if is_snowflake_script(text):
            from jobs.formats.snowflake.flows import replayed_contents

            refuse_unused(choices.variables.keys() - {"args"}, place, project)
            recorded = recorded_statements(text, place, home, choices.variables.get("args", ""))
            return replayed_contents(recorded, place.file, choices, project)
    for option in ("connection", "dialect"):
        if getattr(choices, option):
            project.error(f"--{option} is for a Snowflake script, and would have no effect here.", place)
    if place.file.endswith(".py"):
        refuse_unused(choices.variables, place, project)
        return _python_contents(text, place, home)
    key = PurePath(place.file).stem
    document = as_bundle(read(text, place.file, faults), key, bool(choices.variables), place)
    if bundle.is_bundle(document):
        return _bundle_contents(document, place, home, choices, faults, project)
    refuse_unused(choices.variables, place, project)
    return bare_contents(document, key, place, project)


def _python_contents(text: str, place: Place, home: Path | None) -> Contents:
    from jobs.formats.python.flows import read_flows

    if home is None:
        message = "The server never imports a Python file. Use `headrace deploy` on your own machine."
        raise Unreadable(message, place)
    flows, root = read_flows(text, place, home, in_bundle=False)
    if not flows:
        raise Unreadable("This file holds no flow. Import `flow` from headrace, and put @flow on one.", place)
    synced = placed({"sync": {"paths": [os.path.relpath(root, home)]}} if root != home else {}, place)
    return Contents([Written(key, node, at, is_exact=True) for key, node, at in flows.entries()], synced)


def _bundle_contents(
    document: Map,
    place: Place,
    home: Path | None,
    choices: Choices,
    faults: list[Unreadable],
    project: Project,
) -> Contents:
    others = list(folder.included(document, place, home, faults)) if home else []
    for other in others:
        if other.pop("include", None):
            project.finding("Only the root file's include has an effect.", other.places["include"])
    if document.get("include") and not home:
        project.finding(
            "Included files are not read here. Use `headrace deploy`.", document.places["include"]
        )
    config = bundle.combined([document, *others], project)
    target = bundle.choose_target(config, choices, place, project)
    saved = home and home / ".databricks" / "bundle" / project.target / "variable-overrides.json"
    overrides = folder.mapping_in(saved, home, faults) if home and saved and os.path.isfile(saved) else Map()
    git = git_details(home) if home and "${bundle.git." in str((config, overrides, choices.variables)) else {}
    contents = bundle.resolved(config, target, overrides, git, choices, place, home, project)
    contents.files = {at.file for other in others for at in other.places.values()}
    if not (contents.jobs or contents.config.keys() & {"tables", "streams"} or faults):
        project.finding("These files hold no job.", place)
    return contents


def _finish(contents: Contents, drafts: list[Draft], home: Path | None, project: Project) -> None:
    def watched(location: str, place: Place) -> str:
        """Data stays where it is, so a relative location becomes an absolute one."""
        if home is None or is_elsewhere(location) or not location:
            return location
        return str(absolute((home / place.file).parent, location))

    for written, settings in drafts:
        for field, url in (found for path in FOLDER_PATHS for found in find(settings, path)):
            if isinstance(url, str):
                assign(settings, field, watched(url, locate(written.node, field, written.place)))
    add_jobs(drafts, project)
    project.tables = [
        table.model_copy(update={"location": watched(table.location, place)}) if table.location else table
        for table, place in named_parts(TableSpec, contents.config, "tables", project)
    ]
    project.streams = [stream for stream, _ in named_parts(StreamSpec, contents.config, "streams", project)]
