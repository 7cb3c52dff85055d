"""Body velocity and foot contacts from what a Go2 reports."""
