"""The labels' file after people have edited it."""

from dataclasses import replace

import pytest

from workflows.library.labels import Label, Labels
from workflows.workspace.folder import WorkspaceFolder

NEW = Label("new.mp4", 1.234, 2.345, "added")


@pytest.mark.parametrize(
    ("delimiter", "bad", "kept"),
    [
        (",", "b.mp4,soon,2,bad,mine", "b.mp4,soon,2,bad,,,,mine"),
        (",", "b.mp4,3,2,bad,mine", "b.mp4,3,2,bad,,,,mine"),
        (",", "b.mp4,1,2,bad, with a comma,mine", "b.mp4,1,2,bad,,,,with a comma,mine"),
        (",", 'b.mp4,1,2,"bad,mine', 'b.mp4,1,2,"bad,mine'),
        (",", "just a remark", "just a remark,,,,,,,"),
        (";", "b.mp4;3,5;2,5;bad;mine", "b.mp4,3.5,2.5,bad,,,,mine"),
    ],
)
def test_a_bad_row_costs_only_itself_and_is_kept_through_changes(workspace, delimiter, bad, kept):
    good = ["video,start,end,query,notes", "a.mp4,1,2,above,check", 'c.mp4,1,2,"below",']
    header, above, below = (line.replace(",", delimiter) for line in good)
    (folder := WorkspaceFolder()).create()
    folder.labels.write_text("\n".join([header, above, bad, below]))
    store = Labels(folder)
    assert [row.place for row in store.read()[1].bad_rows] == ["line 3"]
    with store.editing() as labels:
        labels.append(NEW)
    assert [label.query for label in store.all()] == ["above", "below", "added"]
    with store.editing() as labels:
        labels.clear()
    header = "video,start,end,query,content_id,label_uid,correct,notes"
    assert folder.labels.read_text("utf-8-sig").splitlines() == [header, kept]
    assert len(list(workspace.glob("labels-as-edited-*"))) == 1


def test_rows_that_differ_only_in_their_notes_and_columns_of_one_name_are_kept(workspace):
    (folder := WorkspaceFolder()).create()
    folder.labels.write_text("video,start,end,query,note,note\na.mp4,1,2,red,one,two\na.mp4,1,2,red,three,\n")
    with Labels(folder).editing() as labels:
        labels.append(NEW)
    notes = [[cell for _, cell in label.extra] for label in Labels(folder).all()]
    assert notes == [["one", "two"], ["three", ""], ["", ""]]


def test_a_label_keeps_its_id_through_edits_and_rows_made_by_hand_get_their_own(workspace):
    (folder := WorkspaceFolder()).create()
    folder.labels.write_text("video,start,end,query,label_id\n" + "a.mp4,1,2,red,7\n" * 2)
    store = Labels(folder)
    first, twin = (label.id for label in store.all())
    with store.editing() as labels:
        labels[0] = replace(labels[0], query="blue")
    assert [(label.id, label.query) for label in store.all()] == [(first, "blue"), (twin, "red")] and first != twin

    header, one, two = folder.labels.read_text("utf-8-sig").splitlines()
    sorted_corrected_copied_and_typed = [two, one.replace("blue", "green"), one, "a.mp4,1,2,red,,,,7"]
    folder.labels.write_text("\n".join([header.replace("label_uid", "Label UID"), *sorted_corrected_copied_and_typed]))
    ids = [label.id for label in store.all()]
    assert ids[:2] == [twin, first] and len(set(ids)) == 4
    with store.editing() as labels:
        labels.reverse()
    assert [(label.id, label.extra) for label in store.all()] == [(id_, (("label_id", "7"),)) for id_ in ids[::-1]]


def test_a_retitled_column_still_says_which_video_is_meant(workspace):
    (folder := WorkspaceFolder()).create()
    folder.labels.write_text(f"Video,Start,End,Query,Content ID\na.mp4,1,2,red,sha256:{'a' * 32}\n")
    assert [(label.video_id, label.extra) for label in Labels(folder).all()] == [("a" * 32, ())]


@pytest.mark.parametrize("header", ["video,start,end,query,Correct,notes", "video,start,end,query,Correct,content_id"])
def test_an_earlier_releases_file_opens_whole_though_its_correct_column_holds_other_words(workspace, header):
    (folder := WorkspaceFolder()).create()
    rows = [f"a.mp4,{start},9,red,{cell}," for start, cell in enumerate(["Ask Ann", "no", "", "yes"])]
    folder.labels.write_text("\n".join([header, *rows, "a.mp4,5,9,red"]))
    for _ in ("as it was", "as it is saved now"):
        labels, table = Labels(folder).read()
        assert [label.correct for label in labels] == [None, False, None, True, None] and not table.bad_rows
        assert [dict(label.extra)["correct (notes)"] for label in labels] == ["Ask Ann", "", "", "", ""]
        with Labels(folder).editing():
            pass
