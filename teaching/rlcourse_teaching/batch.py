"""Grades a class: finds the submissions, runs those that changed, and writes the reports."""

import hashlib
import os
import threading
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, suppress
from pathlib import Path

from tqdm import tqdm

from rlcourse.errors import UsageError, nearest
from rlcourse.storage.files import locked
from rlcourse_teaching import sandbox
from rlcourse_teaching.attempt import GRADER_FAILED, check_master, grade_one
from rlcourse_teaching.decisions import print_decisions, read_decisions, settled_ids, write_matches
from rlcourse_teaching.entries import make_entries
from rlcourse_teaching.kernel import Limits
from rlcourse_teaching.lateness import LatePolicy, read_extensions
from rlcourse_teaching.marks_folder import (
    MarksFolder,
    Result,
    explaining_failures,
    key_of,
    read_results,
)
from rlcourse_teaching.matching import Match, match, match_all
from rlcourse_teaching.options import Options, load_options
from rlcourse_teaching.release import Master
from rlcourse_teaching.reports import write_reports
from rlcourse_teaching.roster import Student, read_roster, with_groups
from rlcourse_teaching.submissions import Submission, collect
from rlcourse_teaching.upload import Upload

OLDER = "an older upload was passed over (--student grades it anyway)"


def grade(
    master_path: Path,
    source: Path,
    out: Path,
    *,
    students: Sequence[str] = (),
    workers: int | None = None,
    forget: Collection[str] = (),
    disposable: bool = False,
    **given: object,
) -> list[dict[str, str]]:
    """Grade what is new or changed, or else only `students`, and return the rows of grades.csv.

    `given` holds fields of `Options`. The other fields keep the values that `out` remembers.
    """
    master, path = Master(master_path), out.expanduser().absolute()
    master.require_tests()
    if out.resolve().is_relative_to(source.resolve()):
        raise UsageError(f"{out} lies among the submissions. Choose a folder outside {source}.")
    options = load_options(path, given, forget)
    limits = Limits(options.seconds, options.memory)
    if disposable:
        limits = limits.isolated_if_possible()
    else:
        sandbox.require(filter(None, [master_path, source, path, options.roster]))
    if not limits.isolated:
        print(f"Grading without isolation, because {sandbox.fault()}.")
    roster, policy = _read_tables(options)
    upload = Upload(options, master.name)
    if given.get("column") and upload.problem:
        raise UsageError(upload.problem)
    submissions = collect(source, master.name)

    with locked(path), explaining_failures(path):
        stored = read_results(path)
        submissions = _join_by_student(submissions, roster, stored)
        _assign_ids(submissions, stored, settled_ids(path) if roster else set())
        origins = {result.id: result.source for result in stored.values()}
        origins |= {submission.id: submission.origin for submission in submissions}
        settled = read_decisions(path, origins, roster)
        matches = match_all(origins, roster, settled)
        if students:
            named = {_find_submission(name, submissions, matches).id for name in students}
            submissions = [each for each in submissions if each.id in named]
        with closing(MarksFolder(path, master)) as folder:
            options.save(path)
            due, older = submissions, set[str]()
            if not students:
                due, older = _find_due(folder, submissions, limits)
            _run(folder, due, limits, workers)
            entries = make_entries(folder, matches, roster, policy)
            for entry in entries:
                if entry.result.id in older and entry.marks:  # an absent student may have that id
                    entry.remarks.append(OLDER)
            rows = write_reports(folder, entries, roster)
            if roster:
                print_decisions(settled, origins, roster)
                doubts = {e.result.id: (e.result.name, e.doubt) for e in entries if e.doubt}
                write_matches(path, settled, doubts)
            upload.write(folder, entries)
    policy.report(late=sum(bool(row["late"]) for row in rows))
    return rows


def _read_tables(options: Options) -> tuple[list[Student], LatePolicy]:
    """Read the roster, and add the groups and the extensions to it."""
    roster, extensions, headings = [], dict[str, float](), options.custom_headings
    if options.roster:
        roster = read_roster(options.roster, headings)
    if options.groups:
        roster = with_groups(roster, options.groups, headings)
    if options.extensions:
        extensions, roster = read_extensions(options.extensions, roster, headings)
    return roster, LatePolicy(options.late_penalty, extensions)


def _join_by_student(
    submissions: list[Submission], roster: list[Student], stored: Mapping[str, Result]
) -> list[Submission]:
    """Join plainly named submissions, such as ada and 1815, that belong to the same student."""
    joined: dict[object, Submission] = {}
    # A submission that already has marks comes first, so that its id is the one that is kept.
    for submission in sorted(submissions, key=lambda each: key_of(each.id) not in stored):
        owners = [] if submission.origin.site else match(submission.origin, roster).students
        first = joined.setdefault(tuple(map(str, owners)) or id(submission), submission)
        if first is not submission:
            first.files += submission.files
    return list(joined.values())


def _assign_ids(
    submissions: list[Submission], stored: Mapping[str, Result], settled: set[str]
) -> None:
    """Make each submission's id unique in the marks folder, by adding its name or a number.

    A site can give a group and a student the same number, in one export or in two.
    """

    def is_available(key: str, submission: Submission) -> bool:
        if key in taken or key not in stored:
            return key not in taken
        old, new = stored[key].source, submission.origin
        # The teacher matched one file hw.ipynb, and the next of that name may be anyone's.
        was_settled = not new.site and stored[key].id.casefold() in settled
        if was_settled and stored[key].content not in ("", submission.content):
            return False
        is_revealed = old.site == new.site and old.anonymous != new.anonymous
        return is_revealed or old.name.casefold() == new.name.casefold()

    taken: set[str] = set()
    for each in submissions:
        ids = [each.id] if each.id == each.name else [each.id, f"{each.id} {each.name}"]
        ids += [f"{ids[-1]} {number}" for number in range(2, len(submissions) + len(stored) + 2)]
        each.id = next(id_ for id_ in ids if is_available(key_of(id_), each))
        taken.add(key := key_of(each.id))
        if key in stored:
            each.id = stored[key].id  # which may differ in case


def _find_submission(
    name: str, submissions: list[Submission], matches: Mapping[str, Match]
) -> Submission:
    """Find the submission that --student names, by its own id or name or by its student's."""
    known = defaultdict[str, list[Submission]](list)
    for submission in submissions:
        aliases = {submission.id.casefold(), submission.name.casefold()}
        for student in matches[submission.id].students:
            aliases |= {student.id.casefold(), student.name.casefold()}
        for alias in aliases:
            known[alias].append(submission)
    found = known.get(name.strip().casefold(), [])
    if len(found) != 1:
        hint = "Give another of the student's ids or names." if found else nearest(name, known)
        raise UsageError(f"{len(found)} submissions are from '{name}'. {hint}")
    return found[0]


def _digest(submission: Submission, master: Master, limits: Limits) -> str:
    """Hash all that a result depends on, so that an unchanged submission is not run again."""
    facts = key_of(submission.id), master.digest, limits.seconds, limits.gigabytes
    digest = hashlib.sha256(repr(facts).encode())
    digest.update(submission.problem.encode())
    for file in submission.files:
        digest.update(file.name.encode())
        with suppress(ValueError):
            digest.update(file.read())
    return digest.hexdigest()


def _find_due(
    folder: MarksFolder, submissions: list[Submission], limits: Limits
) -> tuple[list[Submission], set[str]]:
    """Return the submissions to grade, and the ids of those that are older than the graded one."""
    stored, due, older = folder.results(), [], set()
    for each in submissions:
        old = stored.get(key_of(each.id))
        if old and old.digest == _digest(each, folder.master, limits):
            # It was stored without an origin, is no longer anonymous, or was downloaded again.
            if old.origin != each.origin or (each.origin.site and each.age > old.age):
                facts = {"name": each.name, "origin": each.origin, "age": each.age, "modified": ""}
                folder.save_result(old.model_copy(update=facts))
        elif old and not old.problem and 0 < each.age < old.age:
            older.add(each.id)
        else:
            due.append(each)
    return due, older


def _run(
    folder: MarksFolder, submissions: list[Submission], limits: Limits, workers: int | None
) -> None:
    """Grade the submissions in parallel, and store each result as soon as it is ready."""
    if not submissions:
        return
    master, stored, cancelled = folder.master, folder.results(), threading.Event()
    digests = {each.id: _digest(each, master, limits) for each in submissions}
    check_master(master, limits)
    pool = ThreadPoolExecutor(workers or min(os.cpu_count() or 1, 4))
    try:
        futures = [pool.submit(grade_one, each, master, limits, cancelled) for each in submissions]
        for future in tqdm(as_completed(futures), "Grading", len(futures)):
            result, notebook = future.result()
            if not result.problem.startswith(GRADER_FAILED):  # so that the next run tries again
                result.digest = digests[result.id]
            folder.store(result, notebook, stored.get(result.key))
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)
