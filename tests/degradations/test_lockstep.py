from degradations.common.lockstep import run_in_lockstep


def test_run_in_lockstep_interleaves_stages_and_keeps_the_order_of_results():
    events = []

    def run_job(name, yield_count):
        for stage in range(yield_count):
            events.append(f"{name}{stage}")
            yield
        return name

    assert run_in_lockstep([run_job("a", 3), run_job("b", 0), run_job("c", 2)]) == ["a", "b", "c"]
    assert events == ["a0", "c0", "a1", "c1", "a2"]
    assert run_in_lockstep([]) == []
