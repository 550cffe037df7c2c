from classmark.core.text.language import is_english


def test_is_english_rejects_german_and_mixed_samples(papers):
    sentence = "Die Karte wurde gestern gesperrt und ich möchte wissen, warum das geschehen ist"
    english_texts, german_texts = papers[0], [sentence] * 40
    assert is_english(english_texts[:100])
    assert not is_english(german_texts)
    assert not is_english(english_texts[:60] + german_texts)
