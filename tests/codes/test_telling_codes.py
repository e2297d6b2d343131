import pytest

from grounding.annotations import read_annotations
from grounding.codes import find_codes
from workflows.datasets.codes import codes_in


def labels(*videos):
    return [(str(number), text, (at, at + 1.0)) for number, own in enumerate(videos) for at, text in enumerate(own)]


def test_texts_that_repeat_are_codes_in_any_case_and_so_is_a_rare_short_one():
    sentence = "she pours the milk, and then stirs it"
    assert find_codes(labels(["Rest", "walk", sentence], ["rest.", "walk", "jump"])) == {"rest", "walk", "jump"}


def test_sentences_are_no_codes_even_if_two_coders_wrote_the_same_one():
    assert find_codes(2 * labels(["a dog runs", "it sits"], ["a cat sleeps"])) == set()


def test_one_repeat_makes_codes_of_one_video_only():
    one = ["cut", "cut", *(f"step {number}" for number in range(20))]
    assert len(find_codes(labels(one))) == 21
    assert find_codes(labels(one, [f"other {number}" for number in range(20)])) == set()


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("salads/fold1/train.csv", 17),
        ("uncut/actions.json", 9),
        ("uncut/questions.json", 0),
        ("splices/val.json", 0),
        ("surveillance/val.json", 0),
        ("annotations/tacos/test.json", 0),
    ],
)
def test_real_files(shared_data, name, count):
    assert len(codes_in([read_annotations(shared_data / name)])) == count
