"""Reading a model's reply: reasoning, content and tool calls. docs/replies.md has the rules.

`planning.py` derives the syntax from the chat template, once for each reply, and packs it as a
*plan*. `parser.py` reads the reply with that plan, and needs no template.
"""
