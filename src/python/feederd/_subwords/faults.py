"""The failures that the indexer shows to the user as they are worded here."""


class Fault(Exception):
    """The dataset cannot be loaded."""


class BadChat(Exception):
    """One chat cannot be encoded, which makes it a bad row."""
