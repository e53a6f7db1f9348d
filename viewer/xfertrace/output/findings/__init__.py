"""The sentences of findings. Each kind has a module here, named as its module in analysis/findings.

The module has a function `describe(finding)` that returns a `Wording`. If the kind also yields
notes, it has a function `describe_note(note)` that returns the sentence.
"""
