"""The guard, policy and supervisor loops: pure logic that takes the time as an argument."""
