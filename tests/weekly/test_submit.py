from tests.weekly.world import git, merge_by_itself

BRANCH = "2026-01-10-Demo-Small"
IN_HUB = f"model-output/Demo-Small/{BRANCH}.csv"
METADATA = "model-metadata/Demo-Small.yml"


def changed(world, fork):
    """The files that a pull request from the branch would show."""
    git(world.hub, "fetch", "-q", fork, BRANCH)
    return git(world.hub, "diff", "--name-only", "HEAD...FETCH_HEAD").split()


def merge(world, fork, branch=BRANCH):
    git(world.hub, "fetch", "-q", fork, branch)
    git(world.hub, "merge", "-q", "--squash", "FETCH_HEAD")
    git(world.hub, "commit", "-qm", "Merge")


def correct(world, value):
    world.correct(f"2026-01-07,Texas,flu admissions,2026-01-03,set,{value}")
    return world.state()


def branches(fork):
    return git(fork, "branch", "--format=%(refname:short)").split()


def test_a_forecast_is_sent_corrected_merged_and_corrected_again(world, fork, outside, cli):
    git(world.hub, "config", "uploadpack.allowFilter", "true")
    git(world.hub, "config", "uploadpack.allowAnySHA1InWant", "true")
    world.set("hubs.flusight.source", world.hub.as_uri())  # So that our copy is a partial clone.
    world.run()
    assert branches(fork) == ["main"], "nothing is sent unless asked"

    status, out, _ = cli("submit")
    assert (status, out.split()[3], out.split()[-1]) == (0, "sent;", "https://example.org/pull/1")
    assert changed(world, fork) == [METADATA, IN_HUB]
    (request,) = outside.requests
    assert (request["repository"], request["head"]) == ("cdcepi/FluSight-forecast-hub", f"alice:{BRANCH}")
    first, commit = world.file().read_bytes(), git(fork, "rev-parse", BRANCH)
    assert (cli("submit")[0], git(fork, "rev-parse", BRANCH)) == (0, commit)

    assert correct(world, 900).detail == "an earlier version was sent"
    cli("submit")
    assert (len(outside.requests), git(fork, "rev-parse", f"{BRANCH}~")) == (1, commit)
    copies = list(world.root.glob("submissions/flusight/sent/*/*.csv"))
    assert {copy.read_bytes() for copy in copies} == {first, world.file().read_bytes()}
    assert not any(copy.stat().st_mode & 0o222 for copy in copies)

    merge(world, fork)
    outside.close_requests()
    assert world.state().stage == "done"

    assert correct(world, 1200).detail == "the hub holds another version"
    cli("submit")
    assert (len(outside.requests), changed(world, fork)) == (2, [IN_HUB])
    merge(world, fork)
    assert (world.hub / IN_HUB).read_bytes() == world.file().read_bytes()


def test_only_a_sound_live_forecast_of_an_open_round_is_sent(world, fork, cli):
    def refusal(*arguments):
        status, _, error = cli("submit", *arguments)
        assert status == 1
        return error

    def refusal_with(path, change):
        original = path.read_text()
        path.write_text(change(original))
        error = refusal()
        path.write_text(original)
        return error

    assert "no forecast yet" in refusal()
    world.run()
    folder, settings = world.root / "submissions/flusight", world.root / "tapestry.toml"
    provenance = folder / f"provenance/Demo-Small/{BRANCH}.json"
    assert "does not match" in refusal_with(world.file(), lambda text: text + "\n")
    assert "not this round's live" in refusal_with(provenance, lambda text: text.replace('"live"', '"trial"'))
    assert "every seed" in refusal_with(
        world.root / "ensembles/tiny.toml", lambda t: t.replace("[1, 2]", "[1, 2, 3]")
    )
    assert "placeholders" in refusal_with(folder / METADATA, lambda text: text.replace("filled", "TODO"))
    assert "would refuse" in refusal_with(folder / METADATA, lambda text: text + "colour: red\n")
    assert "no fork" in refusal_with(settings, lambda text: text.replace("fork =", "# fork ="))
    assert "Offline" in refusal_with(settings, lambda text: text.replace(str(fork), "https://127.0.0.1/a/b"))
    assert "Could not push" in refusal_with(settings, lambda text: text.replace("hub.git", "other.git"))
    assert "is held" in refusal_with(
        settings, lambda text: text.replace("fork =", "hold = [2026-01-07]\nfork =")
    )

    world.commit("hub-config/tasks.json", lambda text: text.replace('"48"', '"99"'))
    assert "have changed since" in refusal()
    world.at("2026-01-07 23:01")
    assert "The round is open from" in refusal("--date", "2026-01-10")
    world.set("hubs.flusight.models.Small.shadow", True)
    assert "shadow" in refusal("--date", "2026-01-10", "--model", "small")
    assert branches(fork) == ["main"]


def test_without_gh_the_link_is_given_and_the_round_stays_loud(world, fork, outside):
    world.set("send.automatic", True)
    outside.github.is_logged_in = False
    state = world.at("2026-01-07 19:00").state()
    assert state.stage == "pushed"
    assert f"github.com/cdcepi/FluSight-forecast-hub/compare/alice:{BRANCH}" in state.detail
    assert "NOT SUBMITTED: flusight 2026-01-10 Demo-Small" in outside.alerts()

    outside.github.is_logged_in = True
    assert world.state().stage == "sent"
    assert outside.alerts() == ["Not yet in the hub: flusight 2026-01-10 Demo-Small"]


def test_a_fallback_is_sent_only_with_its_own_setting_and_never_while_held(world, fork, outside):
    world.set("send.automatic", True)
    assert world.at("2026-01-14 19:00").state().stage == "ready"
    assert "Degraded: flusight 2026-01-17 Demo-Small" in outside.alerts()
    world.set("send.fallbacks", True)
    world.set("hubs.flusight.hold", ["2026-01-17"])
    assert (world.state().withheld, branches(fork)) == ("held", ["main"])
    world.set("hubs.flusight.hold", [])
    assert world.state().stage == "sent"
    assert "fallback: older data" in outside.requests[0]["body"]


def test_a_forecast_that_nobody_sends_is_loud_before_the_deadline(world, outside, cli):
    def alerts_at(when):
        world.at(when).run()
        return [title.split(":")[0] for title in outside.alerts()]

    assert alerts_at("2026-01-07 18:00") == ["Ready"]
    assert alerts_at("2026-01-07 19:00") == ["NOT SUBMITTED"]
    assert alerts_at("2026-01-07 19:15") == []
    assert "NOT SUBMITTED" in cli("status")[1]
    assert alerts_at("2026-01-07 22:00") == ["NOT SUBMITTED"]
    assert alerts_at("2026-01-08 09:00") == ["Closed unsent"]


def test_an_alert_that_did_not_arrive_is_sent_later_and_no_log_shows_the_address(
    world, outside, monkeypatch, caplog
):
    caplog.set_level("DEBUG")
    with monkeypatch.context() as patch:
        patch.setenv("TAPESTRY_OFFLINE", "1")
        world.run()
    assert outside.server.log == []

    outside.server.expect_oneshot_request("/s3cret-alert").respond_with_data("/s3cret-alert", 500)
    world.run()
    assert outside.alerts() == []
    world.run()
    assert outside.alerts() == ["Ready: flusight 2026-01-10 Demo-Small"]
    ours = [record.getMessage() for record in caplog.records if record.name != "werkzeug"]
    assert any("Alert address 1" in line for line in ours)
    assert "s3cret" not in "".join([*ours, *(path.read_text() for path in world.root.glob("state/*.json"))])


def test_run_leaves_sending_to_the_online_node_and_a_colleagues_file_alone(world, fork):
    world.set("send.automatic", True)
    world.set("hubs.flusight.fork", "https://127.0.0.1/alice/hub")
    state = world.state()
    assert (state.stage, state.error) == ("ready", None)

    world.set("hubs.flusight.fork", str(fork))
    (world.hub / IN_HUB).parent.mkdir()
    (world.hub / IN_HUB).write_text("sent by hand")
    git(world.hub, "add", IN_HUB)
    git(world.hub, "commit", "-qm", "Merge")
    assert (world.state().detail, branches(fork)) == ("the hub holds another version", ["main"])


def test_a_hub_that_merges_by_itself_gets_the_metadata_in_a_request_of_their_own(world, fork, outside, cli):
    merge_by_itself(world)
    assert "Add your GitHub name" in cli("doctor")[1]
    path = world.root / "submissions/flusight" / METADATA
    path.write_text(f"designated_github_users: [Alice]\n{path.read_text()}")
    assert "is valid, and not in the hub yet" in cli("doctor")[1]
    assert cli("submit", "--metadata")[1].split()[-1] == "https://example.org/pull/1"

    world.set("send.automatic", True)
    assert world.state().stage == "sent"
    assert [request["head"] for request in outside.requests] == [
        "alice:metadata-Demo-Small",
        f"alice:{BRANCH}",
    ]
    assert changed(world, fork) == [IN_HUB]
    merge(world, fork, "metadata-Demo-Small")
    world.run()
    assert git(world.hub, "rev-parse", "HEAD") in git(fork, "rev-list", BRANCH)
    assert "the hub holds its metadata" in cli("submit", "--metadata")[1]

    world.set("hubs.flusight.models.Small.ensemble", "system3")
    cli("fetch")
    assert "differs from the hub's" in cli("doctor")[1]
