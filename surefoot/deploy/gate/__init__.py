"""What a real robot asks before it is taken over: a pass, a proven catcher, a quick computer."""
