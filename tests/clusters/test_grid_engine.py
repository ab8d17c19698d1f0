"""A real Grid Engine, from Debian's packages, in namespaces of its own."""

import re
import sys
import tempfile

import pytest

import ridgemc
from batch_runs import submit
from live_runs import (
    Namespace,
    Watched,
    assert_same_bits,
    finish,
    require_namespaces,
    started,
    wait_until,
)

pytestmark = pytest.mark.slow

MACHINE = """
ip link set lo up
hostname node
echo '127.0.0.1 node localhost' > hosts && mount --bind hosts /etc/hosts
mount -t tmpfs spool /var/spool/gridengine
common=/var/lib/gridengine/default/common
mount -t tmpfs common $common
sed 's/^admin_user.*/admin_user none/' /usr/share/gridengine/default-bootstrap > $common/bootstrap
echo node > $common/act_qmaster
mkdir -p /var/spool/gridengine/spooldb /var/spool/gridengine/execd \\
    /var/spool/gridengine/qmaster/job_scripts
/usr/share/gridengine/scripts/init_cluster /var/lib/gridengine default \\
    /var/spool/gridengine/spooldb root
"""
# Debian's defaults, but with quick scheduling, jobs of root, and memory that is counted.
DAEMONS = """
export SGE_ND=1  # daemons stay in the foreground
sge_qmaster &
until qconf -sh; do sleep 0.2; done
qconf -sconf | sed '1d; /^min_[ug]id/ s/1000/0/; s/^load_report_time.*/load_report_time 0:0:2/' \\
    > global && qconf -Mconf global
qconf -ssconf | sed 's/^schedule_interval.*/schedule_interval 0:0:1/' > file && qconf -Msconf file
qconf -sc | sed '/^mem_free/ s/ NO / YES /' > file && qconf -Mc file
qconf -as node
qconf -Ap /usr/share/gridengine/util/resources/pe/smp
sge_execd &
until qconf -mattr exechost complex_values mem_free=16G node; do sleep 0.2; done
qconf -sq | sed 's/^qname.*/qname main/; s/^hostlist.*/hostlist node/; s/^slots.*/slots 8/
    s/^pe_list.*/pe_list smp/; s/^load_thresholds.*/load_thresholds NONE/' > file && qconf -Aq file
wait
"""
PROFILE = """
kind = "sge"
jobs = 1
cores = 2
memory = "3GiB"
walltime = "00:10:00"
interface = "lo"
setup = ['[[ $BASH ]] && echo "slots: $NSLOTS"']
"""
FETCH = """
import sys, urllib.request as web
print(web.build_opener(web.ProxyHandler({})).open(sys.argv[1]).read())
"""


@pytest.fixture(scope="module")
def grid():
    require_namespaces("ip", "sge_qmaster", "sge_execd", "qsub")
    with tempfile.TemporaryDirectory() as folder, Namespace("net", "mount", "uts") as node:
        node.do("env", "-C", folder, "sh", "-ec", MACHINE)
        # When the first process of this namespace ends, so do the daemons and every job.
        contained = ("unshare", "--pid", "--mount-proc", "--kill-child")
        with started(*node.enter, *contained, "env", "-C", folder, "sh", "-ec", DAEMONS):
            wait_until(lambda: "main@node" in finish(*node.enter, "qstat", "-f").stdout, step=0.5)
            yield node


def test_submit_finishes_a_study_with_its_slots_and_memory(grid, tmp_path):
    study = Watched(tmp_path / "it's a study", trials=1000)
    expected, profile = study.undisturbed(), study.folder / "sge.toml"
    profile.write_text(PROFILE)
    study.control(pause=1)
    _, log, folder = submit(grid, study, profile)
    wait_until(lambda: len(study.calls()), seconds=120)

    assert (folder / "worker1.log").read_text().startswith("slots: 2\n")
    granted = grid.do("qstat", "-F", "mem_free")
    assert re.search(r"main@node +BIP +0/4/8 ", granted), granted
    assert "hc:mem_free=9.000G" in granted  # of 16, after 4 for the driver and 3 for the workers
    assert re.findall(r"h_rt=(\d+)", grid.do("qstat", "-r")) == ["86400", "600"]
    [address] = re.findall(r"the dashboard is at (http://127.0.0.1:\S+) on node", log.read_text())
    assert "Bokeh.embed" in grid.do(sys.executable, "-c", FETCH, address)

    study.control(pause=0)
    wait_until(lambda: not grid.do("qstat"), seconds=120, step=0.5)
    assert log.read_text().endswith(f"Results are in {study.store}\n")
    assert_same_bits(ridgemc.open(study.store), expected)


def test_an_absent_parallel_environment_is_named(grid, study):
    profile = study.folder / "sge.toml"
    profile.write_text(f'{PROFILE}parallel_environment = "absent"')
    failed = finish(*grid.enter, "env", "-C", study.folder, *study.command("--cluster", profile))
    assert failed.returncode == 1
    assert re.search(r'refused a job: .*environment "absent" does not exist', failed.stderr)
