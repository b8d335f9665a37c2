from dataclasses import replace

import pytest

from dialmark.reporting.export import render_comparison
from dialmark.scoring import Rules, score_results
from dialmark.scoring.verdict import verdict
from dialmark.store.results import Call
from support.scoring import gauges, printed, replies, result, said, stopped, switch

SAMPLES = gauges(100)


def model(name, right, cost=None, **setup):
    calls = [Call(reply, cost=cost) for reply in replies(SAMPLES, range(right))]
    return result(
        SAMPLES, calls, model=name, backend="any", **{"hosted": cost is not None, **setup}
    )


def facts(*results):
    return verdict(score_results(results).boards[0])


def test_the_cheapest_is_chosen_among_the_ties():
    found = facts(model("a", 80, 0.01), model("b", 79, 0.002), model("c", 30, 0.0001))
    assert (found.best.label, [row.label for row in found.ties]) == ("a", ["b"])
    assert (found.cheapest.label, found.all_priced, found.beats_constant) == ("b", True, True)


def test_a_local_model_is_free_and_a_remote_one_without_a_price_is_not():
    assert facts(model("a", 80, 0.01), model("b", 79)).cheapest.label == "b"
    found = facts(model("a", 80, 0.01), model("b", 79, hosted=True))
    assert (found.cheapest.label, found.all_priced) == ("a", False)


def test_an_unranked_result_is_never_the_best():
    trained = replace(model("a", 99), seen_in_training=5)
    found = facts(trained, model("b", 50))
    assert (found.best.label, [pair.b.label for pair in found.unranked_ahead]) == ("b", ["a"])
    assert facts(trained) is None


def test_the_verdict_and_compare_agree_on_ties():
    rights = {"a": 80, "b": 79, "c": 78, "d": 77, "e": 76, "cheap": 74}
    costs = {name: 0.0001 if name == "cheap" else right / 10_000 for name, right in rights.items()}
    scores = score_results([model(name, right, costs[name]) for name, right in rights.items()])
    (board,), (answer,) = scores.boards, scores.to_dict()["answers"]
    assert set(board.ranks.values()) == {1}
    unclear = [
        name for name in list(rights)[1:] if scores.pair_up("a", name)[0][1].headline.p > 0.05
    ]
    assert (answer["ties"], answer["cheapest"]) == (unclear, "e") == (["b", "c", "d", "e"], "e")
    assert "a beats cheap (p = 0.031) one against one" in said(scores)
    assert "still share rank 1" in render_comparison(scores.pair_up("a", "cheap"), "markdown")


def test_a_cheaper_result_comes_with_what_it_may_cost_in_accuracy():
    scores = score_results([model("a", 80, 0.01), model("b", 76, 0.002)])
    gap = scores.pair_up("a", "b")[0][1].headline
    (answer,) = scores.to_dict()["answers"]
    assert answer["cheapest_shortfall"] == {"share": gap.difference, "interval": list(gap.interval)}
    assert (
        "b, at $2.00 against $10.00 per 1,000 readings. "
        "That one scores 4.0 points lower (95% interval 1.0 to 8.0 lower)."
    ) in said(scores)


def test_the_same_outcomes_dont_show_that_the_cheaper_is_as_good():
    found = facts(model("a", 80, 0.01), model("b", 80, 0.002))
    assert found.shortfall.interval == pytest.approx((-0.037, 0.037), abs=1e-3)


def test_the_cheapest_is_named_among_priced_servers_on_this_machine():
    found = facts(model("a", 80, 0.01, hosted=False), model("b", 79, 0.002, hosted=False))
    assert found.cheapest.label == "b"
    assert facts(model("a", 80), model("b", 79)).cheapest is None


def test_the_terminal_opens_with_the_verdict():
    scores = score_results([model("a", 80, 0.01), model("b", 30, 0.002)])
    assert printed(scores).startswith("d: gauges. a is best, at 80.0%.\n")
    (answer,) = scores.to_dict()["answers"]
    fixed = {"dataset": "d", "kind": "continuous", "samples": 100}
    assert answer.items() >= (fixed | {"best": "a", "ties": [], "cheapest": "a"}).items()


def test_calls_with_lost_responses_are_in_the_cost_but_not_in_the_price():
    scores = score_results([replace(model("a", 80, 0.01), unconfirmed_cost=0.25)])
    usage = scores.to_dict()["results"][0]["usage"]
    found = [usage[key] for key in ("cost", "unconfirmed_cost", "cost_per_1000")]
    assert found == pytest.approx([1.25, 0.25, 10])
    assert "a cost up to $1.25 in all. Up to $0.25 of that" in said(scores)
    unpriced = replace(model("a", 80, hosted=True), unconfirmed_cost=0.25)
    usage = score_results([unpriced]).entries[0].usage
    assert usage.cost is usage.unconfirmed_cost is None


def test_a_reader_that_always_says_the_same_doesnt_beat_the_constant():
    samples = [
        switch(f"{kind}-{n}", f"{'AB'[n % 2]}{kind}", f"A{kind}|B{kind}")
        for kind in range(5)
        for n in range(4)
    ]
    found = facts(result(samples, [sample.states[0][0] for sample in samples]))
    assert (found.constant.headline.a, found.constant.headline.b) == (0.5, 0.5)
    assert not found.any_beats_constant


def test_too_few_groups_name_no_winner_and_no_cheaper_choice():
    samples = [replace(sample, group=str(n % 5)) for n, sample in enumerate(SAMPLES)]
    grouped = replace(model("big", 100, 0.01).dataset, samples=tuple(samples))
    both = [replace(m, dataset=grouped) for m in (model("big", 100, 0.01), model("cheap", 3, 1e-4))]
    scores = score_results(both)
    assert scores.to_dict()["answers"][0]["cheapest"] is None
    assert "Too few groups to name a winner" in said(scores) and "form 5 groups" in said(scores)
    assert "ties with" not in said(scores) and "cheaper" not in said(scores)


def test_under_dialbench_rules_a_result_that_rarely_answers_is_not_the_best():
    shy = result(SAMPLES, replies(SAMPLES, range(12))[:12] + ["no idea"] * 88, model="shy")
    scores = score_results([shy, model("good", 87)], Rules("dialbench"))
    assert [row.label for row in scores.boards[0].rows] == ["shy", "good"]
    assert scores.to_dict()["answers"][0]["best"] == "good"
    assert "shy heads the table, but reads fewer photos right" in said(scores)


def test_a_better_result_that_lacks_only_a_few_samples_is_named():
    nearly = result(SAMPLES, replies(SAMPLES, range(94))[:95], model="nearly")
    scores = score_results([nearly, model("whole", 90)])
    assert scores.to_dict()["answers"][0]["unranked_ahead"] == ["nearly"]
    assert "only result with a rank" in said(scores) and "Scoring higher" in said(scores)
    assert scores.find_label("nearly (partial)") == "nearly"


def test_a_function_is_not_taken_to_be_free():
    function = result(SAMPLES, replies(SAMPLES, range(79)), model="mine", backend="function")
    found = facts(model("a", 80, 0.01), function)
    assert (found.cheapest.label, found.all_priced) == ("a", False)


def test_two_partial_results_meet_each_other():
    both = [stopped(model(name, right), 24) for name, right in (("a", 21), ("b", 11))]
    assert "it has 87.5%, against 45.8% for b" in said(score_results(both))


def test_the_constant_never_learns_from_the_sample_that_it_answers():
    samples = [switch(n, f"B{n}", f"A{n}|B{n}") for n in range(10)]
    assert facts(result(samples, ["?"] * 10)).constant.headline.b == 0
