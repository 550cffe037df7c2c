import numpy as np
import pytest

from classmark.workflows.discovery.keywords import find_candidates, select_keywords
from classmark.workflows.discovery.naming import build_names
from classmark.workflows.discovery.tokens import build_token_index

OTHER_TEXTS = ["the soup is warm", "a garden in the rain", "we bake bread", "the train was late"]


def find_keywords(*clusters, get_relevance=None):
    texts = [text for cluster in clusters for text in cluster]
    cluster_ids = np.repeat(np.arange(len(clusters)), list(map(len, clusters)))
    candidates = find_candidates(build_token_index(texts), cluster_ids)
    return [select_keywords(cluster, get_relevance) for cluster in candidates]


def list_keywords(texts, **options):
    return [keyword.text for keyword in find_keywords(texts, OTHER_TEXTS, **options)[0]]


def test_stop_words_markup_and_identifiers_are_no_keywords():
    template = (
        "&lt;p&gt;The <b>refund</b> for AB{0}X, of 2024, isn't here quot; "
        "https://shop.example/orders me@mail.example @helpdesk"
    )
    assert list_keywords([template.format(number) for number in range(6)]) == ["refund"]


def test_word_of_one_row_is_no_keyword():
    assert list_keywords(["a refund"] * 9 + ["a refund for Zwolinski"]) == ["refund"]


def test_inflections_are_listed_once():
    texts = ["the card, the fee"] * 4 + ["my cards, my fees"] * 3
    assert list_keywords(texts) == ["card", "fee"]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["the exchange rate is", "an exchange rate?", "which exchange rate"], "exchange rate"),
        (
            ["a proof of identity", "my proof of identity", "proof of identity!"],
            "proof of identity",
        ),
        (["my top-up", "a top-up", "the top-up", "I top up"], "top-up"),
        (["HEAT FLOW is", "and HEAT FLOW", "HEAT FLOW was"], "heat flow"),
        (["NASA is", "and NASA", "NASA was"], "NASA"),
        (["Invoice", "Invoice too", "an invoice"], "invoice"),
        (["die Rechnung ist da", "und eine Rechnung", "wo ist die Rechnung"], "Rechnung"),
        (["l'impôt et le", "de l'impôt", "c'est l'impôt"], "impôt"),
        (["İzmir'den bir şey", "ve İzmir'den", "bu İzmir'den ama"], "İzmir"),
        (["我们的基金", "这个基金是", "基金和他们"], "基金"),
        (["これはサッカーです", "サッカーがすき", "あのサッカーを"], "サッカー"),
        (["ดูฟุตบอลกัน", "ฟุตบอลมา", "เล่นฟุตบอลได้"], "ฟุตบอล"),
        (["यह क्रिकेट है", "क्रिकेट का", "और क्रिकेट में"], "क्रिकेट"),
    ],
)
def test_best_keyword_is_a_whole_word_or_phrase_in_its_usual_spelling(texts, expected):
    assert list_keywords(texts)[0] == expected


def test_vietnamese_keywords_are_words_and_not_syllables():
    football = ["Các cầu thủ đã đến đây rồi", "Những cầu thủ này rất vui", "Tôi là một cầu thủ"]
    school = ["Các học sinh đã đến đây rồi", "Những học sinh này rất vui", "Tôi là một học sinh"]
    assert [x[0].text for x in find_keywords(football, school)] == ["cầu thủ", "học sinh"]


def test_relevance_outranks_frequency():
    texts = ["Reuters: oil"] * 4 + ["Reuters"] * 2
    assert list_keywords(texts) == ["Reuters", "oil"]
    assert list_keywords(texts, get_relevance=lambda text: text == "oil") == ["oil", "Reuters"]


def test_names_are_distinct_even_without_distinct_keywords():
    clusters = ["card, fee"] * 3, ["fee, card"] * 3, ["123"] * 3, ["!!!"] * 3, OTHER_TEXTS * 3
    names = build_names(find_keywords(*clusters), list(map(len, clusters)))
    assert names[:4] == ["Card, fee", "Card, fee, topic 1", "Topic 1", "Topic 2"]
