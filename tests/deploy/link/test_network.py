import pickle

import pytest

from surefoot.deploy.link import network as network_module
from surefoot.deploy.link.endpoints import Link
from surefoot.deploy.link.network import Network, free_domain
from surefoot.errors import InputError, SurefootError


@pytest.mark.parametrize("domain", [0, -1, 233])
def test_a_virtual_robot_stays_off_the_robots_domain_and_inside_the_range(domain):
    with pytest.raises(InputError, match="choose 1 to 232"):
        Network.loopback(domain)


def test_a_network_reaches_another_process_unchanged():
    assert pickle.loads(pickle.dumps(Network.loopback(7))) == Network.loopback(7)


@pytest.mark.parametrize("name", ["lo", "", '"/><x'])
def test_a_robot_is_only_on_a_real_interface(name):
    with pytest.raises(InputError, match="Interfaces here"):
        Network.robot(name)


def test_a_domain_is_not_free_while_reserved_or_joined(monkeypatch):
    def require_none_free():
        with pytest.raises(SurefootError, match="in use"), free_domain():
            pass

    with free_domain() as domain:
        monkeypatch.setattr(network_module, "_AUTOMATIC_DOMAINS", [domain])
        require_none_free()
        link = Link(Network.loopback(domain))
    with link:
        require_none_free()
    with free_domain() as again:
        assert again == domain
