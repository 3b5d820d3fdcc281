"""Questions that the passes ask about a function. Nothing here changes a tree."""
