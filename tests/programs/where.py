import os

from surefoot.deploy.link.network import Network


def network_named(name):
    """A loopback domain by its number, or an interface inside a test's own namespace."""
    if name.isdigit():
        return Network.loopback(int(name))
    assert os.environ.get("SUREFOOT_TEST_HOST"), "this could reach a real robot"
    return Network.robot(name)
