"""The timeline: its data, its page and its server. The code that draws it is in web/."""
