"""Grades a class. Whatever one submission does, the rest go on."""

import hashlib
import os
import threading
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, suppress
from pathlib import Path

from nbformat import NotebookNode
from tqdm import tqdm

from rlcourse.errors import UsageError, nearest
from rlcourse.storage.files import locked
from rlcourse_teaching import cells, sandbox
from rlcourse_teaching.attempt import grade_one, prove
from rlcourse_teaching.book import GradingFolder, Result, explaining_failures, key_of, read_results
from rlcourse_teaching.decisions import read_back, read_decisions, settled_ids, write_matches
from rlcourse_teaching.entries import OUTDATED, make_entries
from rlcourse_teaching.kernel import Limits
from rlcourse_teaching.lateness import LatePolicy, read_extensions
from rlcourse_teaching.matching import Match, match, match_all
from rlcourse_teaching.options import recall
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
    roster_path: Path | None = None,
    *,
    students: Sequence[str] = (),
    workers: int | None = None,
    forget: Collection[str] = (),
    disposable: bool = False,
    **given: object,
) -> list[dict[str, str]]:
    """Grades what is new or changed, or else just `students`, and returns the rows of grades.csv.

    `given` holds fields of `Options`. For the rest, those that `out` remembers apply.
    """
    master, folder = Master(master_path), out.expanduser().absolute()
    if not any(map(cells.is_test, master.cells)):
        raise UsageError(f"{master_path} has no test cell, so there is nothing to grade. Add one.")
    if out.resolve().is_relative_to(source.resolve()):
        raise UsageError(f"{out} lies among the submissions. Choose a folder outside {source}.")
    options = recall(folder, {"roster": roster_path, **given}, forget)
    limits, explained = Limits(options.seconds, options.memory), options.explained
    if disposable:
        limits = limits.isolated_if_possible()
    else:
        sandbox.require(filter(None, [master_path, source, folder, options.roster]))
    if not limits.isolated:
        print(f"Grading without isolation, because {sandbox.fault()}.")
    roster = read_roster(options.roster, explained) if options.roster else []
    roster = with_groups(roster, options.groups, explained) if options.groups else roster
    extensions = dict[str, float]()
    if options.extensions:
        extensions, roster = read_extensions(options.extensions, roster, explained)
    upload = Upload(options, master.name)
    if given.get("column") and upload.obstacle:
        raise UsageError(upload.obstacle)
    submissions = collect(source, master.name)

    with locked(folder), explaining_failures(folder):
        before = read_results(folder)
        submissions = _joined(submissions, roster, before)
        submissions = _with_own_ids(submissions, before, settled_ids(folder) if roster else set())
        origins = {each.id: each.source for each in before.values()}
        origins |= {each.id: each.source for each in submissions}
        settled = read_decisions(folder, origins, roster)
        matches = match_all(origins, roster, settled)
        forced = {id(each): each for each in (_named(n, submissions, matches) for n in students)}
        with closing(GradingFolder(folder, master)) as book:
            options.save(folder)
            older = _update(book, [*forced.values()] or submissions, bool(forced), limits, workers)
            results = [*book.results().values()]
            policy = LatePolicy(options.late_penalty, extensions)
            entries = make_entries(book, results, matches, roster, policy)
            for entry in entries:
                entry.remarks += [OLDER] * (entry.result.id in older and bool(entry.marks))
            rows = write_reports(book, entries, roster)
            if roster:
                read_back(settled, origins, roster)
                doubts = {e.result.id: (e.result.name, e.doubt) for e in entries if e.doubt}
                write_matches(folder, settled, doubts)
            upload.write(book, entries)
    if late := sum(bool(row["late"]) for row in rows):
        print(f"Late: {late}{'' if options.late_penalty else ', with no --late-penalty'}.")
    elif options.late_penalty:
        print(
            "Nobody is known to be late. Only Canvas's file names, the column 'Status' of Moodle's "
            "worksheet and the column 'late' of --extensions can say so."
        )
    return rows


def _joined(
    submissions: list[Submission], roster: list[Student], before: Mapping[str, Result]
) -> list[Submission]:
    """Joins plain names that the roster shows to be one student's, such as ada and 1815."""
    joined: dict[object, Submission] = {}
    # The id that has marks already must stay.
    for each in sorted(submissions, key=lambda each: key_of(each.id) not in before):
        owners = [] if each.source.site else match(each.source, roster).students
        if (first := joined.setdefault(tuple(map(str, owners)) or id(each), each)) is not each:
            first.files += each.files
    return list(joined.values())


def _with_own_ids(
    submissions: list[Submission], before: Mapping[str, Result], settled: set[str]
) -> list[Submission]:
    """A group and a student may have one number, also in two exports. The later adds its name."""

    def is_free_for(submission: Submission, key: str) -> bool:
        if key in taken or key not in before:
            return key not in taken
        old, new = before[key].source, submission.source
        # The teacher said whose one hw.ipynb is, and the next may be anyone's.
        was_settled = not new.site and before[key].id.casefold() in settled
        if was_settled and before[key].content not in ("", submission.content):
            return False
        is_revealed = old.site == new.site and old.anonymous != new.anonymous
        return is_revealed or old.name.casefold() == new.name.casefold()

    taken: set[str] = set()
    for each in submissions:
        ids = [each.id] if each.id == each.name else [each.id, f"{each.id} {each.name}"]
        ids += [f"{ids[-1]} {number}" for number in range(2, len(submissions) + len(before) + 2)]
        each.id = next(id_ for id_ in ids if is_free_for(each, key_of(id_)))
        taken.add(key := key_of(each.id))
        each.id = before[key].id if key in before else each.id  # which may differ in case
    return submissions


def _named(name: str, submissions: list[Submission], matches: Mapping[str, Match]) -> Submission:
    known: dict[str, list[Submission]] = {}
    for each in submissions:
        of_students = (text for student in matches[each.id].students for text in student[:2])
        for alias in {str(text).casefold() for text in (each.id, each.name, *of_students)}:
            known.setdefault(alias, []).append(each)
    found = known.get(name.strip().casefold(), [])
    if len(found) != 1:
        hint = "Give another of the student's ids or names." if found else nearest(name, known)
        raise UsageError(f"{len(found)} submissions are from '{name}'. {hint}")
    return found[0]


def _digest(submission: Submission, master: Master, limits: Limits) -> str:
    facts = key_of(submission.id), master.digest, limits.seconds, limits.gigabytes
    digest = hashlib.sha256(repr(facts).encode())
    digest.update(submission.problem.encode())
    for file in submission.files:
        digest.update(file.name.encode())
        with suppress(ValueError):
            digest.update(file.read())
    return digest.hexdigest()


def _update(
    book: GradingFolder,
    submissions: list[Submission],
    forced: bool,
    limits: Limits,
    workers: int | None,
) -> set[str]:
    """Grades those that are due. Returns the ids of any that are older than what has marks."""
    before, master, due, older = book.results(), book.master, [], set()
    digests = {each.id: _digest(each, master, limits) for each in submissions}
    for each in submissions:
        old = None if forced else before.get(key_of(each.id))
        if old and old.digest == digests[each.id]:
            # It was stored without an origin, is no longer anonymous, or was downloaded again.
            if old.origin != each.origin or (each.source.site and each.age > old.age):
                facts = {"name": each.name, "origin": each.origin, "age": each.age, "modified": ""}
                book.note(old.model_copy(update=facts))
        elif old and not old.problem and 0 < each.age < old.age:
            older.add(each.id)
        else:
            due.append(each)
    if due:
        prove(master, limits)
    cancelled = threading.Event()
    pool = ThreadPoolExecutor(workers or min(os.cpu_count() or 1, 4))
    try:
        futures = [pool.submit(grade_one, each, master, limits, cancelled) for each in due]
        for future in tqdm(as_completed(futures), "Grading", len(due), disable=not due):
            result, notebook = future.result()
            result.digest = digests[result.id] if "grader failed" not in result.problem else ""
            _keep(book, result, notebook, before.get(result.key))
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)
    return older


def _keep(
    book: GradingFolder, result: Result, notebook: list[NotebookNode], old: Result | None
) -> None:
    if old and not old.problem:
        if result.problem:  # a bad second upload must not wipe out the first
            old.troubles = [*dict.fromkeys([*old.troubles, f"a later upload is {result.problem}"])]
            old.modified = ""
            book.note(old)
            return
        if old.answers != result.answers:
            book.keep_replaced(old)
            result.notes.append("it replaces an earlier upload with other answers")
        waiting = book.to_mark_again(old)
        for name, cell in book.master.questions.items():
            was_waiting = name in waiting or f"{name} {OUTDATED}" in old.troubles
            basis = result.answers if cells.is_test(cell) else [name]
            changed = any(old.answers.get(each) != result.answers.get(each) for each in basis)
            by_hand = book.grade(old, name).manual_score
            if by_hand is not None and (changed or was_waiting):
                result.outdated[name] = by_hand
    book.keep(result, notebook)
