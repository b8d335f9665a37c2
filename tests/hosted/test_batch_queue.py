"""OpenAI's limit on what one model may have waiting in batches."""


def test_batches_get_smaller_and_take_turns_until_they_fit(server, run):
    server.queue_limit = 4
    assert run("openai:gpt-4o", batch=True).complete and len(server.seen) == 12
    assert list(server.batches.values()) == [12, 6, 3, 3, 3, 3]


def test_a_queue_that_others_fill_stops_the_model_and_costs_nothing(server, run):
    server.queue_limit = 0
    done = run("openai:gpt-4o", batch=True)
    assert "other batches" in done.planned[0].problem and done.planned[0].spent == 0
