"""`surefoot fit`: a twin of a robot, the test of it, and the pages that show both."""
