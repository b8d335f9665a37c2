from dataclasses import replace

from dialmark.scoring import score_results
from dialmark.scoring.verdict import verdict
from dialmark.store.results import Call
from support.scoring import gauges, replies, result

SAMPLES = gauges(100)


def model(name, right, cost=None, **setup):
    calls = [Call(reply, cost=cost) for reply in replies(SAMPLES, range(right))]
    return result(SAMPLES, calls, model=name, backend="any", hosted=cost is not None, **setup)


def facts(*results):
    return verdict(score_results(results).boards[0])


def test_the_cheapest_is_chosen_among_the_ties():
    found = facts(model("a", 80, 0.01), model("b", 79, 0.002), model("c", 30, 0.0001))
    assert (found.best.label, [row.label for row in found.ties]) == ("a", ["b"])
    assert (found.cheapest.label, found.all_priced, found.beats_constant) == ("b", True, True)


def test_a_local_model_is_free_and_a_remote_one_without_a_price_is_not():
    assert facts(model("a", 80, 0.01), model("b", 79)).cheapest.label == "b"
    found = facts(model("a", 80, 0.01), model("b", 79, server="https://example.org/v1"))
    assert (found.cheapest.label, found.all_priced) == ("a", False)


def test_an_unranked_result_is_never_the_best():
    trained = replace(model("a", 99), seen_in_training=5)
    found = facts(trained, model("b", 50))
    assert (found.best.label, [row.label for row in found.unranked_above]) == ("b", ["a"])
    assert facts(trained) is None
