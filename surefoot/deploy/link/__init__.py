"""The DDS link to a real or virtual Go2, and the hand-over from its stock controller."""
