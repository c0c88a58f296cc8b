"""Reading a model's reply: reasoning, content and tool calls. docs/replies.md has the rules.

The chat template is the only source for how a model writes. It is used in three stages:

    deriving/   renders sample replies, and finds their markers      -> a `Syntax`, in syntax.py
    planning    adds the caller's tools and stops, for one reply     -> a *plan*, as plain bytes
    parser      decodes the input, and has reading/ split it up      -> events

The syntax is derived once for each template. A parser needs only the plan, and no template.
"""
