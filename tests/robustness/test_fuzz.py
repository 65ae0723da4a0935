"""A short seeded run of each fuzzer. docs/limits.md has the commands for long ones."""

import pytest

from devtools import fuzz


@pytest.mark.parametrize(
    ("target", "runs", "outcomes"),
    [
        ("reader", 5000, {"read", "refused"}),
        ("pipeline", 1500, {"valid, lowered", "valid, refused", "invalid, refused"}),
        ("profile", 2000, {"loaded", "loaded, module lowered", "refused"}),
    ],
)
def test_mutants_get_a_result_or_a_refusal(target, runs, outcomes):
    campaign = fuzz.Campaign(target)
    campaign.mutate(runs, seed=0)
    assert not list(campaign.faults)
    assert outcomes <= campaign.outcomes.keys()


def test_every_seed_lowers_or_is_refused_under_every_setting():
    for spirv in fuzz.seed_modules():
        assert not fuzz.objection(spirv)
        for settings in fuzz.SETTINGS:
            fuzz.check_lowering(spirv, fuzz.make_options(**settings), is_valid=True)


def test_the_fuzzer_notices_invalid_output(monkeypatch):
    lower_bytes = fuzz.lower_bytes

    def drop_last_word(spirv, options):
        return lower_bytes(spirv, options)._replace(spirv=spirv[:-4])

    monkeypatch.setattr(fuzz, "lower_bytes", drop_last_word)
    campaign = fuzz.Campaign("pipeline")
    campaign.mutate(50, seed=0)
    assert any("the output is invalid" in kind for kind in campaign.faults)
