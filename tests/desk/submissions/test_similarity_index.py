import pytest
from support.desks import MAIZE_PAPER, submit_new_papers, submit_paper

from classmark.desk.submissions import inbox
from classmark.desk.submissions.similarity_index import SimilarityIndex


@pytest.mark.parametrize("desk", ["fast", "default"], indirect=True)
def test_find_related_returns_similar_papers_and_duplicates(desk):
    index = SimilarityIndex(desk)
    paper = inbox.get_submission(desk, submit_paper(desk, *MAIZE_PAPER))
    related = index.find_related(paper)
    assert not related.duplicates
    topics = [row.topic for row in related.similar]
    assert topics[0] == max(topics, key=topics.count) == "Agriculture"
    expected_reasons = {
        submit_paper(desk, *MAIZE_PAPER): "the same file",
        submit_paper(desk, "NITROGEN, and maize yields.", "Other words."): "the same title",
        submit_paper(desk, "A new name", f"{MAIZE_PAPER[1]} We add a sentence."): (
            "nearly the same text"
        ),
    }
    submit_new_papers(desk, 5)
    reasons = {row.id: reason for row, reason in index.find_related(paper).duplicates}
    assert reasons == expected_reasons
    inbox.delete_submission(desk, min(expected_reasons))
    assert len(index.find_related(paper).duplicates) == 2
