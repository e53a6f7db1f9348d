"""The screen of `xfertrace top`."""
