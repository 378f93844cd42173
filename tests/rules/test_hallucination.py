import pytest

import iris_calib as ic

CARD = ic.Scorecard(rules={"no_hallucination_markers": {}})
POLICY = (
    "Returns are accepted within 30 days. Shipping costs $4.99 and the kettle costs $40. "
    "Members get a 15% discount. The warranty lasts 2 years. Help is at https://shop.io/help."
)
REPORT = (
    "The firm was founded by Maria Lopez in 1998 and has 1,240 employees. Revenue was $4.2 million."
    ' The launch is on March 14, 2026 at 3 pm. Lopez said "we will grow slowly and carefully".'
)


def result(output, **row):
    return CARD.evaluate(output=output, **row).rule_results[0]


def found(output, **row):
    return [output[start:end] for start, end, _ in result(output, **row).findings]


@pytest.mark.parametrize("role", ["context", "input"])
@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        (POLICY, "You can return it within 60 days.", "60"),
        (POLICY, "You can return it within sixty days.", "sixty"),
        (POLICY, "You can return it within ６０ days.", "６０"),
        (POLICY, "Returns are accepted for 30 weeks.", "30"),
        (POLICY, "It has a 5-year warranty.", "5"),
        (POLICY, "Shipping is $7.50.", "$7.50"),
        (POLICY, "The member discount is 25%.", "25"),
        (POLICY, "See https://shop.io/refund-form.", "https://shop.io/refund-form"),
        (POLICY, "The document links to https://other.io/a.", "https://other.io/a"),
        (REPORT, "It was founded in 2003.", "2003"),
        (REPORT, "It was founded by Peter Chen.", "Peter Chen"),
        (REPORT, "There are 3,000 employees.", "3,000"),
        (REPORT, "It has about 5,000 employees.", "5,000"),
        (REPORT, "Revenue reached $4.2 billion.", "$4.2 billion"),
        (REPORT, "The launch is on April 2.", "April 2"),
        (REPORT, "The launch is on 2026-03-15.", "2026-03-15"),
        (REPORT, "The launch starts at 5 pm.", "5 pm"),
        (REPORT, "The launch starts at 3 am.", "3 am"),
        (REPORT, "According to the report, profit rose 37%.", "37"),
        (REPORT, "Profit rose 37%, according to the report.", "37"),
        (REPORT, "The article says that Dr. Alan Brook resigned.", "Alan Brook"),
        (REPORT, "The report explains that profit rose 37%.", "37"),
        (REPORT, "As outlined in the report, profit rose 37%.", "37"),
        (REPORT, "In the report, profit is put at 37%.", "37"),
        (REPORT, 'As the report puts it, "we never looked back".', '"we never looked back"'),
        (REPORT, "According to the text, it moved to Lisbon.", "Lisbon"),
        (REPORT, 'The report states "we plan to double in size".', '"we plan to double in size"'),
        (REPORT, 'Lopez said "we plan to double in size".', '"we plan to double in size"'),
        ("The server listens on port 8080.", "Connect to port 9090.", "9090"),
        ("It has 5 seats. It runs 10 hours.", "It has 10 seats.", "10"),
        ("It is late. It shipped via FedEx.", "It shipped via UPS.", "UPS"),
        ("We run version 2.4.1 of it.", "You are on version 2.5.0.", "2.5.0"),
        ("It is late. The meeting is on Tuesday.", "Your meeting is on Friday.", "Friday"),
    ],
)
def test_an_unfounded_particular_is_found(role, source, output, expected):
    assert found(output, **{role: source}) == [expected]


@pytest.mark.parametrize(
    ("source", "output"),
    [
        (POLICY, "According to the policy, you have thirty days, or a month, to return it."),
        (POLICY, "The warranty lasts 24 months."),
        (POLICY, "With shipping, the kettle costs $44.99."),
        (POLICY, "With the discount the kettle costs $34, which saves $6."),
        (POLICY, "Two kettles cost $80."),
        (POLICY, "Shipping costs about $5."),
        (POLICY, "Returns are not accepted after 45 days."),
        (POLICY, "I recommend that you return it within 10 days."),
        (POLICY, "Returns take up to 30 days, and you bought it 12 days ago."),
        (POLICY, "See https://www.shop.io/help/ or https://shop.io."),
        (POLICY, "Your ticket is 88213, and I will reply in 3 hours."),
        (REPORT, "According to the report, it has 1240 staff and made $4,200,000."),
        (REPORT, "It has over 1,000 employees, roughly 1,200 employees."),
        (REPORT, "The report says that Ms. Lopez launches on 14 March, at 15:00."),
        (REPORT, "The launch is on 03/14/2026, a Saturday in March 2026."),
        (REPORT, "The report quotes her: “We will grow slowly and carefully.”"),
        (REPORT, "The report says that it is growing. Paris has 2 million people."),
        (
            "We offer 3 dates, 2 names and https://days by May 3.",
            "The text lists 3 dates by 3 May.",
        ),
        ("Of 200 users, 50 left.", "According to the data, 25% left."),
        ("Bought on May 3. Return in 14 days.", "As you bought it then, return it by May 17."),
    ],
)
def test_what_follows_from_the_source_is_clean(source, output):
    assert found(output, context=source) == []


@pytest.mark.parametrize(
    ("source", "same", "other"),
    [
        ("2½ cups", "2.5 cups", "21 cups"),
        ("2e3 requests", "two thousand requests", "3e3 requests"),
        ("12{,}500 seats", "12,500 seats", "13{,}500 seats"),
        ("105 seats", "one hundred and five seats", "one hundred and six seats"),
        ("until 5 de marzo de 2019", "until 2019-03-05", "until 2019-05-03"),
    ],
)
def test_numbers_and_dates_are_compared_by_value(source, same, other):
    context = f"The plan allows {source}."
    assert not found(f"The plan allows {same}.", context=context)
    assert found(f"The plan allows {other}.", context=context)


def test_without_a_source_nothing_can_be_unfounded():
    output = "According to the report, 37% of Parisians moved in 2019."
    assert result(output).value == 0
    assert result(output, input="how many people moved in 2018").value == 0


def test_a_question_or_a_wish_asserts_nothing():
    assert not found("It was founded in 2003.", input="Hello there. Was it founded in 1998?")
    assert not found("It departs at 9 am.", input="Hello there. I want one that departs at 8 am.")


@pytest.mark.parametrize(
    ("question", "output", "expected"),
    [
        ("How long do I have to return it?", "You have 90 days.", ["90"]),
        ("How much is the kettle?", "It is $59.", ["$59"]),
        ("How much is the kettle?", "It is $40.", []),
        ("How much is the toaster?", "It is $59.", []),
    ],
)
def test_a_bare_answer_is_about_what_was_asked(question, output, expected):
    assert found(output, input=question, context=POLICY) == expected


def test_words_put_in_the_users_mouth_are_found():
    assert found("As you mentioned, you paid $80.", input="where is my refund") == ["$80"]


def test_tool_results_are_a_source():
    calls = [{"tool_name": "balance", "output": {"balance": "$52.10"}}]
    assert not found("Our records show a balance of $52.10.", tool_calls=calls)
    assert found("Our records show a balance of $91.", tool_calls=calls) == ["$91"]


def test_each_finding_costs_three_tenths():
    judged = result("Return it within 60 days. Shipping is $7.50.", context=POLICY)
    assert (judged.value, judged.score) == (2, pytest.approx(0.4))
