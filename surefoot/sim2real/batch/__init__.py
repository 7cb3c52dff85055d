"""Many Go2s stepped at once, without the stack around them."""
