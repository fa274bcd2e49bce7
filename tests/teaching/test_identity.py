"""A mark lands on the right student, or on nobody."""

import csv
import itertools
import random
from pathlib import Path

import pytest
from classwork import canvas_export, grade_export, moodle_export, totals

import rlcourse as rl
from rlcourse_teaching.sheets import simplify

pytestmark = pytest.mark.usefixtures("without_kernels")


def moodle(name, number):
    return f"{name}_{number}_assignsubmission_file/a1.ipynb"


def unmatched(rows):
    return {row["submission"]: row["status"] for row in rows if "unmatched" in row["status"]}


def settle(text):
    Path("out/matches.csv").write_text(text, encoding="utf-8")


def test_a_sites_id_that_is_another_students_on_the_roster(work):
    rows = grade_export({moodle("Bo Li", 17): work(3)}, "id,name\n17,Ada Roe\n18,Bo Li")
    assert [(r["id"], r["total"], r["status"]) for r in rows] == [
        ("17", "", "no submission"),
        ("18", "3", "complete"),
    ]
    for row in rows:
        assert row["name"] in Path("out/feedback", row["feedback"]).read_text()
    assert rows[0]["feedback"] == "17.html"


def test_a_nickname_is_flagged_and_the_teacher_settles_it(work):
    export = {moodle("Bobby Poe", 1): work(3)}, "id,name\n1,Ada Roe\n2,Robert Poe"
    rows = grade_export(*export)
    assert totals(rows) == {"Ada Roe": "", "Robert Poe": ""}
    assert [row["id"] for row in rows] == ["1", "", "2"]
    assert [*unmatched(rows)] == ["1"]
    asked = Path("out/matches.csv").read_text(encoding="utf-8-sig")
    assert asked.startswith("submission,student,named,doubt\n1,,Bobby Poe,")
    settle(asked.replace("1,,", "1,2,"))
    rows = grade_export(*export)
    assert (totals(rows), len(rows)) == ({"Ada Roe": "", "Robert Poe": "3"}, 2)
    assert {path.name for path in Path("out/feedback").iterdir()} == {r["feedback"] for r in rows}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("submission,student\n1,Ada Row", "Ada Roe"),
        ("submission,student\n1,Bo Li", r"Bo Li \(2\).*Bo Li \(3\)"),
        ("submission,student\n9,1", "'9'"),
        ("submission,student\n1,1\n2,1", "both"),
        ("submission,student\n1,1\n1,2", "twice"),
        ("submission\n1", "no column 'student'"),
    ],
)
def test_a_mistake_in_matches_csv_is_refused_and_the_file_is_kept(text, message, work):
    files = {moodle("X", 1): work(1), moodle("Y", 2): work(2)}
    grade_export(files, roster := "id,name\n1,Ada Roe\n2,Bo Li\n3,Bo Li")
    settle(text)
    with pytest.raises(rl.UsageError, match=message):
        grade_export(files, roster)
    assert Path("out/matches.csv").read_text() == text


def test_two_submissions_for_one_student_wait_for_the_teacher(work):
    export = {moodle("Ada Roe", 5): work(1), "Ada Roe.ipynb": work(2)}, "id,name\n1,Ada Roe"
    rows = grade_export(*export)
    assert (totals(rows), len(unmatched(rows))) == ({"Ada Roe": ""}, 2)
    assert "see matches.csv" in next(row for row in rows if row["id"] == "1")["status"]
    settle("Submission;Student\n5.0;Nobody\n")
    rows = grade_export(*export)
    assert (totals(rows), unmatched(rows)) == ({"Ada Roe": "2"}, {})


def test_a_mistyped_match_does_not_beat_a_students_own_submission(work):
    files = {moodle("Ada Roe", 5): work(1), moodle("Bobby", 6): work(2)}
    grade_export(files, roster := "id,name\n1,Ada Roe\n2,Robert Poe")
    settle("submission,student\n6,1")
    rows = grade_export(files, roster)
    assert (totals(rows), len(unmatched(rows))) == ({"Ada Roe": "", "Robert Poe": ""}, 2)


def test_a_settled_id_does_not_pass_to_its_owner_on_another_roster(work):
    grade_export(files := {"hw.ipynb": work(1)}, "id,name\n1,Ada Roe\n2,Bo Li")
    settle("submission,student\nhw,2\n")
    for _ in range(2):
        assert totals(grade_export(files)) == {"Ada Roe": "", "Bo Li": "1"}
    with pytest.raises(rl.UsageError, match=r"Bo Li \(1\)"):
        grade_export(files, "id,name\n2,Ada Roe\n1,Bo Li")


def test_a_second_file_of_the_same_name_does_not_inherit_a_match(work):
    grade_export({"hw.ipynb": work(1)}, roster := "id,name\n1,Ada Roe\n2,Bo Li")
    settle("submission,student\nhw,1\n")
    for _ in range(2):
        rows = grade_export({"hw.ipynb": work(2)}, roster)
        assert (totals(rows), [*unmatched(rows)]) == ({"Ada Roe": "1", "Bo Li": ""}, ["hw 2"])
    settle("submission,student\nhw,1\nhw 2,2")
    assert totals(grade_export({"hw.ipynb": work(2)}, roster)) == {"Ada Roe": "1", "Bo Li": "2"}


def test_a_members_own_file_leaves_the_rest_of_the_group_in_view(work):
    roster = moodle_export(("Cy", 9, "B"), ("Di", 10, "B"))
    rows = grade_export(files := {moodle("B", 7): work(1), "Cy.ipynb": work(2)}, roster)
    assert "see matches.csv" in next(row for row in rows if row["id"] == "10")["status"]
    settle("submission,student\n7,Di")
    assert totals(grade_export(files, roster)) == {"Cy": "2", "Di": "1"}


def test_a_group_as_moodle_escapes_it_or_as_the_teacher_names_it(work):
    roster = moodle_export(("Ada", 1, "R&D"), ("Bo", 2, "Ops"), ("Cy", 3, "Ops"))
    grade_export(files := {moodle("Ramp;D", 9): work(1), "hw.ipynb": work(2)}, roster)
    settle("submission,student\nhw,ops")
    assert totals(grade_export(files, roster)) == {"Ada": "1", "Bo": "2", "Cy": "2"}


IN_GROUPS = ("Ada Roe", 7, "Group B"), ("Bo Li", 8, "Group A"), ("Cy Wu", 9, "Group A")


def test_a_moodle_group_gives_its_mark_to_its_members_and_not_to_the_participant_of_its_id(work):
    rows = grade_export({moodle("Group A", 7): work(3)}, moodle_export(*IN_GROUPS))
    assert totals(rows) == {"Ada Roe": "", "Bo Li": "3", "Cy Wu": "3"}


def test_a_moodle_group_that_the_roster_lacks_is_unmatched(work):
    roster = moodle_export(*(student[:2] for student in IN_GROUPS))
    rows = grade_export({moodle("Group A", 7): work(3)}, roster)
    assert {*totals(rows).values()} == {""}
    assert "group" in unmatched(rows)["7"]


def test_group_folders_as_older_moodles_name_them(work):
    older = {moodle("Group A-Bo Li", 8): work(4), "Group B_assignsubmission_file/a.ipynb": work(5)}
    rows = grade_export(older, moodle_export(*IN_GROUPS))
    assert totals(rows) == {"Ada Roe": "5", "Bo Li": "4", "Cy Wu": ""}


def test_canvas_groups_whose_names_end_in_a_number(work):
    files = {"mon_1_1815_2901_a1.ipynb": work(1), "tue_1_1817_2905_a1.ipynb": work(2)}
    assert totals(grade_export(files)) == {"mon_1": "1", "tue_1": "2"}
    students = ("Roe, Ada", 1815), ("Li, Bo", 1816), ("Li, Bo", 1817)
    Path("groups.csv").write_text(
        "name,canvas_user_id,user_id,login_id,sections,group_name\n"
        "Ada Roe,1815,S1815,u1815,RL,Mon_1\nBo Li,1816,,,RL,Mon_1\nBo Li,1817,,,RL,Tue_1"
    )
    rows = grade_export(files, canvas_export(*students), groups=Path("groups.csv"))
    assert {row["id"]: row["total"] for row in rows} == {"1815": "1", "1816": "1", "1817": "2"}


def test_an_anonymous_canvas_submission_is_unmatched(work):
    rows = grade_export({"anon_qZ3xY_2901_a1.ipynb": work(1)}, "id,name\n1,Ada Roe")
    assert totals(rows) == {"Ada Roe": ""}
    assert "anonymous" in unmatched(rows)["qZ3xY"]


def test_a_link_in_place_of_a_file_gets_no_mark(work):
    (row,) = grade_export({"roeada_1815_link.html": "<a>"}, "id,name\n1,Ada Roe")
    assert row["total"] == ""
    assert "a link" in row["status"]


def test_blackboard_submissions_match_by_receipt_or_username(work):
    stamp = "_attempt_2026-01-30-20-30-10"
    files = {
        f"HW1_bli{stamp}_hw.ipynb": work(2),
        f"HW1_bli{stamp}.txt": "Name: Robert Li (bli)\r\nAssignment: HW1\r\n",
        f"HW_1_c_wu{stamp}_hw.ipynb": work(3),
        f"HW_1_c_wu{stamp}.txt": "Name: Cy Wu (c_wu)\r\n",
        f"HW1_dng{stamp}_hw.ipynb": work(4),
        "HW1_dng_attempt_2026-01-29-20-30-10_hw (9).ipynb": work(5),
    }
    roster = "id,name,email\n1,Ada Roe,\n2,Robert Li,\n3,Cy Wu,\n4,Di Ng,dng@example.org"
    rows = grade_export(files, roster)
    assert totals(rows) == {"Ada Roe": "", "Robert Li": "2", "Cy Wu": "3", "Di Ng": "4"}


def test_moodles_blind_marking_matches_by_the_worksheets_number(work):
    roster = "Identifier,Status,Grade\nParticipant 41,,\nParticipant 42,,"
    assert totals(grade_export({moodle("Participant", 42): work(3)}, roster)) == {
        "41": "",
        "42": "3",
    }


def test_a_blind_submission_matches_another_roster_only_once_it_is_revealed(work):
    rows = grade_export({moodle("Participant", 42): work(3)}, "id,name\n42,Ada Roe")
    assert totals(rows) == {"Ada Roe": ""}
    (row,) = grade_export({moodle("Ada Roe", 42): work(3)}, "id,name\n42,Ada Roe")  # revealed
    assert (row["total"], row["submission"]) == ("3", "42")


def test_accents_tell_students_apart(work):
    files = {moodle("Hưng Lê", 1): work(1), moodle("Hùng Lê", 2): work(2), "zoe.ipynb": work(3)}
    rows = grade_export(files, "id,name\n1,Hùng Lê\n2,Hưng Lê\n3,Zoë")
    assert totals(rows) == {"Hùng Lê": "2", "Hưng Lê": "1", "Zoë": "3"}


def test_a_name_with_other_accents_does_not_match(work):
    rows = grade_export({moodle("Hưng Lê", 1): work(1)}, "id,name\n1,Hùng Lê")
    assert totals(rows) == {"Hùng Lê": ""}


NAMES = "Ada Roe", "Ada Roe", "Hùng Lê", "Hưng Lê", "Hung Le", "Li Wei", "Wei Li", "Zoë O'Neil"
NAMES += "Bo Li", "李 明", "Cy Wu-Ng", "Di Ng"
CLASSES = [*itertools.product(("Canvas", "Moodle"), (True, False), (True, False), range(6))]


@pytest.mark.parametrize(("site", "sites_own", "in_groups", "seed"), CLASSES)
def test_no_mark_lands_on_the_wrong_student(site, sites_own, in_groups, seed, work):
    """The roster's, the site's and the groups' ids are all drawn from the same few numbers."""
    rng = random.Random(f"{site}{sites_own}{in_groups}{seed}")
    names = rng.sample(NAMES, count := rng.randint(3, 9))
    site_ids, roster_ids, group_ids = (rng.sample(range(101, 111), count) for _ in range(3))
    ids = site_ids if sites_own else roster_ids
    titles = "Mon_1", "Tue_1", "Group 11", "Group 1.1", "Bo Li"
    groups = [rng.choice(titles) if in_groups else "" for _ in names]
    teams = {}
    for student, group in enumerate(groups):
        teams.setdefault(group or student, []).append(student)

    def sortable(name):
        return ", ".join(reversed(name.split()))

    files, earned = {}, {}
    for mark, (members, group_id) in enumerate(zip(teams.values(), group_ids, strict=False), 1):
        if rng.random() < 0.25 and files:
            continue
        one = rng.choice(members)
        name = groups[one] or (names[one] if rng.random() < 0.85 else "Nick Name")
        if site == "Moodle":
            files[moodle(name, group_id if in_groups else site_ids[one])] = work(mark)
        else:
            spelled = (groups[one] or sortable(name)).lower()
            spelled = "".join(each for each in spelled if each.isalnum() or each == "_")
            spelled = simplify(spelled) if not in_groups and rng.random() < 0.3 else spelled
            late = rng.choice(["", "LATE_"])
            files[f"{spelled}_{late}{site_ids[one]}_{900 + mark}_a1.ipynb"] = work(mark)
        earned |= {str(ids[member]): str(mark) for member in members}
    table = [*zip(names, ids, groups, strict=True)]
    plain = "name,id,group\n" + "\n".join(",".join(map(str, row)) for row in table)
    roster, options = moodle_export(*table) if sites_own else plain, {}
    if sites_own and site == "Canvas":
        roster = canvas_export(*((sortable(name), id_) for name, id_, _ in table))
        Path("groups.csv").write_text(plain, encoding="utf-8")
        options = {"groups": Path("groups.csv")}

    rows = grade_export(files, roster, **options)

    given = {row["id"]: row["total"] for row in rows if row["id"] in map(str, ids)}
    assert sorted(row["id"] for row in rows if row["id"] in given) == sorted(map(str, ids))
    assert all(total in ("", earned.get(id_)) for id_, total in given.items())
    waiting = {row["total"] for row in rows if "unmatched" in row["status"]}
    assert all(given[id_] or mark in waiting for id_, mark in earned.items())
    assert len(rows) == count + len(waiting)
    if sites_own:
        with Path("out/upload/marks.csv").open(encoding="utf-8", newline="") as file:
            heading, *table = csv.reader(file)
        id_, mark = (1, 3) if site == "Canvas" else (0, heading.index("Grade"))
        uploaded = {row[id_].split()[-1]: row[mark] for row in table if row[id_]}
        assert uploaded == {student: total for student, total in given.items() if total}
        assert in_groups or len(waiting) == sum("nick" in name.lower() for name in files)

    owners = {row["submission"]: row["total"] for row in rows if "unmatched" in row["status"]}
    answers = [f"{s},{';'.join(i for i in earned if earned[i] == owners[s])}" for s in owners]
    settle("\n".join(["submission,student", *answers]))
    rows = grade_export(files, roster, **options)
    assert {row["id"]: row["total"] for row in rows} == dict.fromkeys(given, "") | earned
