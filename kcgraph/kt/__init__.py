"""Knowledge tracers: from a log to mastery."""
