import pytest
from support.desks import CATALOGUE, MAIZE_PAPER, NEW_PAPERS, submit_new_papers, submit_paper

import classmark
from classmark.desk.reviewers import repository
from classmark.desk.reviewers.ranking import ReviewerRanker
from classmark.desk.reviewers.sheet_import import Reviewer
from classmark.desk.submissions import inbox

AGRICULTURE_TITLES = CATALOGUE.filter(label="Agriculture")["title"][:6].to_list()
REVIEWERS = [
    Reviewer("Has Papers", papers=AGRICULTURE_TITLES),
    Reviewer("Has Interests", interests="maize, soil fertility, irrigation"),
    Reviewer("Has Neither"),
    Reviewer("Knows Physics", interests="quantum optics", papers=["Spin waves in thin films"]),
    Reviewer("José Writer", interests="nitrogen and maize yields"),
    Reviewer("Sent It", "sender@example.org", "maize"),
]


def rank_reviewers(desk, paper_id):
    return ReviewerRanker(desk).rank_reviewers(inbox.get_submission(desk, paper_id))


@pytest.mark.parametrize("desk", ["fast", "default"], indirect=True)
def test_every_reviewer_is_ranked_or_excluded_with_a_reason(desk):
    repository.import_reviewers(desk, REVIEWERS)
    paper_id = submit_paper(desk, *MAIZE_PAPER, "Writer, J.; A. Nother", "Sender@example.org")
    ranking = rank_reviewers(desk, paper_id)
    assert {entry.name for entry in ranking[:2]} == {"Has Papers", "Has Interests"}
    assert ranking[2].name == "Knows Physics"
    reasons = {entry.name: entry.reason for entry in ranking}
    assert "Works in Agriculture. Closest paper" in reasons["Has Papers"]
    assert "Interests: “maize" in reasons["Has Interests"]
    assert "no interests or papers" in reasons["Has Neither"]
    assert [entry.name for entry in ranking if entry.is_author] == ["José Writer", "Sent It"]
    assert [entry.score for entry in ranking[3:]] == [None] * 3


def test_scores_are_independent_of_other_submissions(desk):
    repository.import_reviewers(desk, REVIEWERS)
    first_id = submit_paper(desk, *MAIZE_PAPER)
    initial_ranking = rank_reviewers(desk, first_id)
    for index in range(99):
        title, abstract, _ = NEW_PAPERS.row(index % 60)
        submit_paper(desk, f"{title} {index}", abstract)
    last_id = submit_paper(desk, *MAIZE_PAPER)
    assert rank_reviewers(desk, last_id) == rank_reviewers(desk, first_id) == initial_ranking
    first_paper, last_paper = (inbox.get_submission(desk, id) for id in (first_id, last_id))
    assert last_paper.confidence == first_paper.confidence


def test_assignment_is_counted_and_persists_after_reimport(desk):
    def get_assignment_state(paper_id):
        (entry,) = (entry for entry in rank_reviewers(desk, paper_id) if entry.id == 1)
        return entry.assignment_count, entry.is_assigned

    repository.import_reviewers(desk, REVIEWERS)
    assigned_id, other_id = submit_new_papers(desk, 2)
    for _ in range(2):
        repository.set_assignment(desk, assigned_id, 1, True)
    repository.import_reviewers(desk, [Reviewer("HAS  PAPERS", "new@example.org")])
    assert get_assignment_state(assigned_id) == (1, True)
    assert get_assignment_state(other_id) == (1, False)
    assert len(rank_reviewers(desk, assigned_id)) == 6
    inbox.set_withdrawn(desk, assigned_id, True)
    assert get_assignment_state(other_id) == (0, False)
    repository.set_assignment(desk, assigned_id, 1, False)
    assert get_assignment_state(assigned_id) == (0, False)
    with pytest.raises(classmark.DataError, match="seems to be an author"):
        repository.set_assignment(desk, submit_paper(desk, *MAIZE_PAPER, "Jose Writer"), 5, True)
