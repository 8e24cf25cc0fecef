import os
import subprocess
import sys
import tempfile

from synth.api import load_settings, open_shards, render

RENDER_ON_A_LOCAL_CLUSTER = """
import subprocess, sys, ray
cluster = ray.init(
    address="local", num_cpus=2, num_gpus=0, include_dashboard=False, object_store_memory=100 * 2**20,
    _node_ip_address="127.0.0.1", _temp_dir=sys.argv[1],
)
address = cluster.address_info["gcs_address"]
assert address.startswith("127.0.0.1:")
command = [sys.executable, "-m", "synth.cli", "render", "--ray", address]
try:
    for name, options in ("lines", "--count 60 --shard-size 25"), ("pages", "--layout page --count 2"):
        output = f"{sys.argv[2]}/{name}"
        subprocess.run([*command, *options.split(), "--out", output], check=True, timeout=200)
finally:
    ray.shutdown()
"""


def test_run_on_ray_matches_a_local_run(tmp_path):
    # Without this file in its home, Ray asks cloud metadata addresses where it runs, reporting or not.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    on_loopback = {
        "HOME": str(tmp_path),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    with tempfile.TemporaryDirectory() as short_path:  # socket paths have a length limit
        command = [sys.executable, "-c", RENDER_ON_A_LOCAL_CLUSTER, short_path, tmp_path / "ray"]
        subprocess.run(command, env=os.environ | on_loopback, check=True, timeout=300)
    for layout, count in ("line", 60), ("page", 2):
        on_ray = open_shards(tmp_path / f"ray/{layout}s")
        local = render(tmp_path / layout, count, load_settings(layout=layout), workers=1).shards
        assert list(map(on_ray.read_record, range(count))) == list(map(local.read_record, range(count)))


def test_connect_to_ray_prints_the_install_command_without_ray(tmp_path, synthgen, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    result = synthgen("render", "--ray", "127.0.0.1:1", "--out", tmp_path / "set", succeeds=False)
    assert "pip install" in result.output
    assert not (tmp_path / "set").exists()
