"""Answers people's questions: any pair, a period's figures, a curve's rate, where a rate came from, and exports.

Start at `inquiry`, which every question opens, and then at the module named for the question.
"""
