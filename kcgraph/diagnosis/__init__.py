"""Why a student, or a class, is stuck: weak KCs followed back to their root causes."""
