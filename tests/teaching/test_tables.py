"""Rosters and extensions, as teachers have them, read rightly or are asked about."""

from pathlib import Path

import pytest
from classwork import moodle_export, zipped

import rlcourse as rl
from rlcourse_teaching.lateness import LatePolicy, read_extensions
from rlcourse_teaching.options import Options
from rlcourse_teaching.roster import find_by_name, read_roster


def roster_of(data, *heading):
    Path("roster.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    return read_roster(Path("roster.csv"), Options(heading=heading).custom_headings)


def extensions_of(text, *heading, roster="id,name\n7,Ada Roe\n8,Bo Li"):
    Path("days.csv").write_text(text)
    return read_extensions(
        Path("days.csv"), roster_of(roster), Options(heading=heading).custom_headings
    )


@pytest.mark.parametrize(
    "text",
    [
        "id,name\n7,Zoë Roe\n8,Bo Li\n",
        "\ufeffName list, autumn;\r\n;\r\n ID ;NAME\r\n7; Zoë  Roe\r\n;\r\n\r\n8;Bo Li\r\n",
        "sep=;\nFirst name;Surname;Student ID\nZoë;Roe;7\nBo;Li;8",
        "Identifier\tFull name\nParticipant 7\tZoë Roe\nParticipant 8\tBo Li",
        "id,Name,Surname\n7.0,Zoë,Roe\n8.0,Bo,Li\n8.0,Bo,Li",
        'id,Name,Surname,Notes\n7,Zoë Roe,Roe,"two\nlines, here"\n8,Bo Li,Li',
        'Student,ID,Section\n"    Points Possible",,\nZoë Roe,7,A\nBo Li,8,B',
        'id, name\r7, "Zoë Roe"\r8, Bo Li',
        "id,name\n7,Zoë Roe\n8,Bo Li\nTotal,2",
        "id,name,marks\n7,Zoë Roe,1\n,Subtotal,1\n8,Bo Li,2\n15,Grand total:,3",
        "Class,id,name\nA,7,Zoë Roe\nA,8,Bo Li\nTOTAL,15,",
    ],
)
def test_a_roster_reads_like_a_clean_one(text):
    roster = roster_of(text)
    assert [student[:2] for student in roster] == [("7", "Zoë Roe"), ("8", "Bo Li")]
    assert find_by_name("roezoe", roster) == roster[:1]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *(("José Núñez", each) for each in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        ("ÉÈÀ", "cp1252"),  # too many accents to pass for prose
        ("Иван", "utf-8"),  # also makes plausible text as cp1252
        ("李 明", "utf-16"),
    ],
)
def test_the_encodings_that_spreadsheets_save(name, encoding):
    assert roster_of(f"id,name\n7,{name}\n8,Bo\n".encode(encoding))[0].name == name


@pytest.mark.parametrize(
    ("text", "question", "answers"),
    [
        (
            "Student ID,Forename,Surname\n7,Ada,Roe",
            "'first name'.*'Forename'",
            ["forename=First name"],
        ),
        ("id,First name,Family\n7,Ada,Roe", "'last name'.*'Family'", ["Family=last name"]),
        ("Student No.,Name\n7,Ada Roe", "'id'.*'Student No.'", ["Student No.=id"]),
        (",Name\n7,Ada Roe", "'id'.*'column 1'", ["column 1=id"]),
        ("id,Nom,Âge\n7,Ada Roe,20", "'name'.*'Nom'.*'Âge'", ["Nom=name"]),
        ("#;姓名\n7;Ada Roe", "no column 'id' or 'name'", ["#=id", "姓名=name"]),
    ],
)
def test_a_missing_column_is_asked_for(text, question, answers):
    with pytest.raises(rl.UsageError, match=f"{question}.*--heading"):
        roster_of(text)
    assert [student[:2] for student in roster_of(text, *answers)] == [("7", "Ada Roe")]


def test_names_serve_as_ids_once_no_other_column_can_hold_those():
    assert roster_of("name\nAda Roe")[0].id == "Ada Roe"
    assert roster_of("name,Seat\nAda Roe,4", "Seat=ignore")[0].id == "Ada Roe"


def test_what_was_taken_for_what_is_printed(capsys):
    text = "Email,ID,No.,Name,Notes\na@b.c,1,7,Ada Roe,tall\n,,,Printed today,\nTotal,,,1,"
    assert roster_of(text, "ID=ignore", "No.=id")[0].id == "7"
    _, ids, name, ignored, doubtful, skipped = capsys.readouterr().out.splitlines()
    assert "id: 'No.', 'Email'" in ids
    assert "name: 'Name'" in name
    assert "ignored: 'ID', 'Notes'" in ignored
    assert "Printed today" in doubtful
    assert "Total" in skipped


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"7,Ada\n", "no column"),
        (b"", "no column"),
        (b"id,name\n", "no student"),
        (b"id,name,Name\n7,Ada,Roe", "two columns for 'name'"),
        (b"id,name\n7,Ada\n7,Bo", "id '7'"),
        (b'id,name\n7,"Ada\n8,Bo\n', "7,Ada.*never closed"),
        (b'id,name\n7,"Ada\n8,Bo"\n9,Cy', "never closed"),
        (b'id,name,notes\n7,Ada,"tall\n8,Bo,\n', "never closed"),
        (b"name,id\nRoe, Ada,7\n", "more cells than"),
        (b"name\nBo Li\nBo Li", "Bo Li twice"),
        (b"id,name\n1.23457E+11,Ada", "rounded an id"),
        pytest.param(zipped({"sheet.xml": bytes(range(256))}, 0), "CSV UTF-8", id="a workbook"),
        pytest.param(moodle_export(("Ada", 7, "", "1.5 days late")), "how late", id="a status"),
    ],
)
def test_a_roster_that_cannot_be_used_is_refused(data, message):
    with pytest.raises(rl.UsageError, match=message):
        roster_of(data)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("student,days\n7,soon", "Write a number"),
        ("student,days\n7,1\nAda Roe,2", "twice"),
        ("student,days\nZed,1", "names 0 students"),
        ("student,days\n,1", "a row with no student"),
        ("student\n7", "no column 'days'"),
        ("who,days\n7,1", "'student'.*'who'"),
        ("student,extension days,late\nAda Roe,3,3", "'days'.*'extension days'"),
    ],
)
def test_a_mistake_in_the_extensions_is_refused(text, message):
    with pytest.raises(rl.UsageError, match=message):
        extensions_of(text)


def test_extensions_go_by_name_before_id_and_take_an_explained_heading():
    text = "id,name,extension days,late\n8,Ada Roe,3,3\nTotal,,3,3"
    assert extensions_of(text, "extension days=days")[0] == {"7": 3}


@pytest.mark.parametrize(
    ("status", "row", "begun"),
    [
        ("1 sec late", "0,", 1),
        ("23 hours 59 mins late", "0,", 1),
        ("1 day late", "0,", 2),  # which Moodle also says at 24 h 59 min
        ("1 day late", "1,", 1),
        ("1 day 23 hours late", "0,", 2),
        ("1 day 11 hours late", "1.5,", 0),
        ("1 day 12 hours late", "1.5,", 1),
        ("3 days late", "0,1", 1),  # the teacher's number is exact
        ("", "1.5,1.5", 0),
        ("", "1.2,2.2", 1),
    ],
)
def test_each_day_begun_costs_the_penalty(status, row, begun):
    worksheet = moodle_export(("Ada", 7, "", f"Submitted for grading - {status}"))
    extensions, roster = extensions_of(f"student,days,late\nAda,{row}", roster=worksheet)
    assert LatePolicy(25, extensions).judge(False, roster).share == begun / 4
