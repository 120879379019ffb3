"""The three agents, their backends and the LangGraph state machine."""
