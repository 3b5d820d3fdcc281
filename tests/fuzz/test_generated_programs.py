from fuzz.compare import check
from fuzz.gradient_programs import gradient_programs
from fuzz.programs import programs
from hypothesis import HealthCheck, given, note, settings


@settings(max_examples=30, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(programs())
def test_generated_program_matches_eager_or_is_refused(source):
    note(source)
    check(source)


@settings(max_examples=20, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(gradient_programs())
def test_generated_gradients_match_eager(source):
    note(source)
    assert check(source) is None
