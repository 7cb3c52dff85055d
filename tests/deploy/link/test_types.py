import subprocess
import sys

import pytest

from surefoot.deploy.link import endpoints, types
from surefoot.errors import SurefootError


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_no_domain_is_joined_with_a_type_that_is_not_the_robots(monkeypatch, network):
    monkeypatch.setitem(types._PRIMITIVES, "uint8", types.types.uint8)
    wrong = types._idl_struct("LowCmd_", types.LOW_CMD.struct)
    monkeypatch.setitem(types.TOPIC_TYPES, types.LOWCMD_TOPIC, wrong)
    with pytest.raises(SurefootError, match="not the robot's 832876ceec9737d69f6ed62a3f63"):
        endpoints.Link(network)
    assert network not in endpoints._domains


def test_the_sdk_is_refused_if_it_was_imported_before_its_types_were_mended():
    result = python(
        "import unitree_sdk2py; from surefoot.deploy.link.sdk import load_sdk; load_sdk()"
    )
    assert "DDS type Request_ has hash" in result.stderr


def test_a_link_loads_no_sdk_and_prints_nothing(network):
    result = python(
        "import sys; from surefoot.deploy.link import endpoints, handover, network\n"
        f"endpoints.Link(network.{network!r}).close(); sys.exit('unitree_sdk2py' in sys.modules)"
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
