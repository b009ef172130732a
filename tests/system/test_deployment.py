"""The alert rules, the dashboard and the Kubernetes example. Run by `make test-service`."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from support.daemons import Client, fetch, keygen, start_watched
from support.programs import FEEDERD, ROOT, free_port, succeed

PROMTOOL = ROOT / "build/tools/promtool"
RULES = ROOT / "conf/monitoring/alerts.yml"
ALERTS = {rule["alert"]: rule for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]}
DASHBOARD = json.loads((ROOT / "conf/monitoring/dashboard.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]


@pytest.fixture
def metrics(start, ratings, tmp_path):
    daemon, address = start_watched(start, ratings, tmp_path)
    with daemon.stream(batch_size=8):
        return fetch(address, "/metrics")[1]


def test_promtool_accepts_the_metrics(metrics):
    assert '\\"b\\"' in metrics
    assert succeed(PROMTOOL, "check", "metrics", input=metrics) == ""


def test_rules_and_dashboard_use_only_what_the_daemon_reports(metrics):
    text = " ".join([*QUERIES, *(rule["expr"] for rule in ALERTS.values())])
    used = set(re.findall(r"feederd_\w+", text)) | set(re.findall(r'code="\w+"', text))
    assert len(used) > 15
    assert {name for name in used if not re.search(rf"\b{name}[ {{}}]", metrics)} == set()


def test_the_dashboards_queries_are_valid(tmp_path):
    queries = (query.replace("$__rate_interval", "5m") for query in QUERIES)
    rules = [{"record": f"query{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    assert f"{len(QUERIES)} rules found" in succeed(
        PROMTOOL, "check", "rules", tmp_path / "rules.yml"
    )


# Each has a value for each minute, in promtool's notation: "0+6x30" is 0, 6, ..., 180.
HEALTHY = {
    "up": "1x30",
    "feederd_uptime_seconds": "0+60x30",
    "feederd_dataset_load_failed": "0x30",
    "feederd_dataset_ready": "1x30",
    "feederd_config_failed": "0x30",
    "feederd_trainer_wait_seconds_total": "0+9x30",
    "feederd_streams": "4x30",
    "feederd_ring_memory_reserved_bytes": "80x30",
    "feederd_ring_memory_limit_bytes": "100x30",
    "feederd_errors_total": "7x30",
}
SCENARIOS = {
    "healthy": ({}, None),
    "idle": ({"feederd_streams": "0x30", "feederd_trainer_wait_seconds_total": "5x30"}, None),
    "jobs too short to be seen": ({"feederd_streams": "0x30"}, None),
    "a long first indexing": ({"feederd_dataset_ready": "0x30"}, None),
    "one restart": ({"feederd_uptime_seconds": "0+60x20 0+60x9", "up": "1x28 0 1"}, None),
    "down": ({"up": "1x20 0x9"}, "FeederdDown"),
    "crashing": ({"feederd_uptime_seconds": "0+60x24 9 8 7 6 5 4"}, "FeederdRestarting"),
    "broken": (
        {"feederd_dataset_load_failed": "1x30", "feederd_dataset_ready": "0x30"},
        "FeederdDatasetNotServed",
    ),
    "stale": ({"feederd_dataset_load_failed": "1x30"}, "FeederdDatasetStale"),
    "bad config": ({"feederd_config_failed": "1x30"}, "FeederdConfigFailed"),
    "slow": ({"feederd_trainer_wait_seconds_total": "0+15x30"}, "FeederdTrainersWait"),
    "nearly full": ({"feederd_ring_memory_reserved_bytes": "95x30"}, "FeederdRingMemoryLow"),
    "full": ({"feederd_errors_total": "7x27 9x2"}, "FeederdStreamsRefused"),
}


def test_every_alert_has_a_scenario():
    assert {alert for _, alert in SCENARIOS.values()} - {None} == set(ALERTS)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_just_the_right_alert_fires(tmp_path, scenario):
    changes, alert = SCENARIOS[scenario]
    series = [
        {"series": name + '{job="feederd", code="busy"}', "values": values}
        for name, values in (HEALTHY | changes).items()
    ]
    firing = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "30m",
        "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
    }
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    assert "SUCCESS" in succeed(PROMTOOL, "test", "rules", tmp_path / "test.yml")


def test_the_kubernetes_examples_config_serves_and_passes_its_probes(tmp_path, ratings):
    text = (ROOT / "src/packaging/kubernetes.yaml").read_text()
    ports = {"7470": free_port(), "9470": free_port()}
    text = re.sub(r"(?<=\$\{POD_IP\}:)\d+", lambda match: str(ports[match[0]]), text)
    objects = {item["kind"]: item for item in yaml.safe_load_all(text)}
    (tmp_path / "feederd.yaml").write_text(objects["ConfigMap"]["data"]["feederd.yaml"])
    (container,) = objects["StatefulSet"]["spec"]["template"]["spec"]["containers"]

    # Kubernetes lays out a Secret as links into a hidden folder, which it replaces as a whole.
    keygen(tmp_path, "server", "ann")
    for secret, name in (("key", "server.key"), ("clients", "ann.pub")):
        (tmp_path / secret / "..2026").mkdir(parents=True)
        shutil.copy(tmp_path / name, tmp_path / secret / "..2026")
        (tmp_path / secret / "..data").symlink_to("..2026")
        (tmp_path / secret / name).symlink_to(f"..data/{name}")
    environment = {"DATA": ratings.parent, "SECRETS": tmp_path, "POD_IP": "127.0.0.1"}
    assert set(environment) == {variable["name"] for variable in container["env"]}
    environment |= {"XDG_RUNTIME_DIR": tmp_path, "XDG_CACHE_HOME": tmp_path}

    with subprocess.Popen([FEEDERD, "-c", tmp_path / "feederd.yaml"], env=environment) as daemon:
        try:
            keys = {"server_key": tmp_path / "server.pub", "secret_key_file": tmp_path / "ann.key"}
            assert Client(f"tcp://127.0.0.1:{ports['7470']}", **keys).info("films")["num_users"]
            for probe in ("livenessProbe", "readinessProbe"):
                path = container[probe]["httpGet"]["path"]
                assert fetch(f"127.0.0.1:{ports['9470']}", path) == (200, "ok\n")
        finally:
            daemon.terminate()
