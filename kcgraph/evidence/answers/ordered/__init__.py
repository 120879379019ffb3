"""The evidence of an ordered log: does a KC go better while another is mastered?"""
