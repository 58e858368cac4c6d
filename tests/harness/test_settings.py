from dataclasses import fields

import pytest

from gating.common.errors import UserError
from harness.commands.settings import settings as print_reference
from harness.run_episode import check_settings
from harness.settings import Settings, catalogue


@pytest.fixture
def config(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "srma.toml").write_bytes(text.encode(encoding))
        return tmp_path / "srma.toml"

    return write


def test_flags_beat_the_environment_which_beats_the_file_which_beats_the_defaults(config, monkeypatch):
    monkeypatch.setenv("SRMA_ROUNDS", "5")
    monkeypatch.setenv("SRMA_SEED", "5")
    episode = Settings.load(config("workers = 4\nrounds = 4\nseed = 4"), seed=0).episode

    assert (episode.gate, episode.workers, episode.rounds, episode.seed) == ("grounded", 4, 5, 0)


def test_a_file_as_windows_saves_it_loads_and_its_paths_are_relative_to_it(config, tmp_path):
    settings = Settings.load(config('cost-limit = "2.5"\r\nprompts = "mine"\r\n', "utf-8-sig"))

    assert (settings.limits.cost_limit, settings.episode.prompts) == (2.5, tmp_path / "mine")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("wrokers = 3", "no setting 'wrokers'.*did you mean 'workers'"),
        ("workers = 0", "workers in .*at least 1"),
        ("cost_limit = nan", "finite"),
        ('mode = "solo"', "'bilevel' or 'single', not 'solo'"),
        ("[episode]\nworkers = 3", "top level"),
        ('[profiles.a]\nname = "b"\napi_kye = "secret"', r"a has no setting 'api_kye'. Did you mean 'api_key'\?$"),
        ('[profiles.a]\nmodel = "b"', "Did you mean 'name'"),
        ("[profiles.a]\ncost_limit = 1", "above the first table"),
        ("[profiles.a]\nreply_tokens = 0", "a.reply_tokens: should be at least 1"),
        ('[profiles.qwen2.5]\nname = "b"', 'in quotes: .profiles."qwen2.5"'),
        ('extra_body = "{"', "JSON object"),
        ("model = gpt", "line 1"),
    ],
)
def test_a_fault_in_the_file_is_named(config, text, message):
    with pytest.raises(UserError, match=message):
        Settings.load(config(text))


def test_a_profile_is_written_like_the_top_level_and_needs_no_name(config):
    profile = Settings.load(config('[profiles.qwen]\napi-base = "http://h"\nprice = [0.5, 2]')).models.profiles["qwen"]

    assert (profile.name, profile.api_base, profile.price) == ("qwen", "http://h", "0.5,2")


def test_a_misspelt_variable_is_named(monkeypatch):
    monkeypatch.setenv("SRMA_COST_LIMT", "1")

    with pytest.raises(UserError, match="did you mean SRMA_COST_LIMIT"):
        Settings.load()


def test_a_record_holds_no_secret_and_only_limits_may_change():
    record = Settings.of(api_key="sk-marker").record()

    assert "sk-marker" not in str(record)
    assert Settings.of(cost_limit=1, rounds=2).changes_from(record) == ["--rounds was 3 and is now 2"]


@pytest.mark.parametrize(
    "values",
    [
        {"api_base": "https://me:MARK@host/v1"},
        {"api_base": "https://host/MARK/v1?key=MARK"},
        {"proxy": "me:MARK@host:3128"},
        {"index_url": "https://MARK@host/simple"},
        {"extra_headers": '{"X-Key": "MARK"}', "extra_body": {"token": "MARK"}},
        {
            "profiles": {
                "a": {"name": "b", "api_key": "MARK", "api_base": "http://MARK@h", "extra_headers": {"k": "MARK"}}
            }
        },
    ],
)
def test_no_secret_is_recorded_from_an_address_a_header_or_a_profile(values):
    assert "MARK" not in str(Settings.of(model="a", **values).record())


def test_on_a_resume_a_profile_may_move_or_be_added_but_not_change_its_model():
    def using(**profiles):
        return Settings.of(model="a", profiles=profiles)

    record = using(a={"name": "b", "api_base": "http://old"}).record()

    assert using(a={"name": "b", "api_base": "http://new"}, unused={}).changes_from(record) == []
    assert using(a={"name": "c"}).changes_from(record)


def test_no_two_groups_share_a_name():
    assert len(catalogue()) == sum(len(fields(group.type)) for group in fields(Settings))


def test_the_reference_lists_every_setting(capsys):
    print_reference()

    reference = capsys.readouterr().out
    assert [name for name in catalogue() if f"| `{name}`" not in reference] == []


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("wroker.j2", "", "replaces no template"),
        ("worker.j2", "{{ hints }}", "uses hints"),
        ("worker.j2", "{% if %}", "not a Jinja template"),
        ("worker.txt", "", "no .j2 file"),
    ],
)
def test_a_faulty_prompt_override_is_refused_before_the_run(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)

    with pytest.raises(UserError, match=message):
        check_settings(Settings.of(prompts=tmp_path))


def test_a_gate_with_the_wrong_arguments_is_refused_before_the_run():
    with pytest.raises(UserError, match="three arguments"):
        check_settings(Settings.of(gate="math:sqrt"))
