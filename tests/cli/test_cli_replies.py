import json

from support.command_line import pytok
from support.reply_templates import TEMPLATES, tokenizer_for, tool


def test_reply_reads_text_or_ids_and_names_a_mistake(tmp_path):
    tokenizer = tokenizer_for(TEMPLATES["keys"])
    tokenizer.save_folder(tmp_path)
    (tmp_path / "request.json").write_text(json.dumps({"tools": [tool("f", x="string")]}))
    command = ["reply", tmp_path, "--tools", tmp_path / "request.json", "--set", "muse=true"]
    text = "Hm</muse>é<act>f<key>x</key><val>7</val></act>"
    for flags, given in ([], text), (["--ids", "--json"], str(tokenizer.encode(text).ids)):
        reply = json.loads(pytok(*command, *flags, stdin=given.encode()).stdout)
        message = reply["message"]
        assert (message["reasoning_content"], message["content"]) == ("Hm", "é")
        assert message["tool_calls"][0]["function"] == {"name": "f", "arguments": {"x": "7"}}
        assert (reply["finish"], reply["invalid"]) == ("tool_calls", [])
    ends = [tokenizer.token_to_id(token) for token in ("<|over|>", "</s>")]
    assert json.loads(pytok(*command, "--stop-ids").stdout) == ends
    assert b"expected ids, got '-1'" in pytok(*command, "--ids", stdin=b"1 -1").stderr


def test_a_reply_cannot_act_on_the_terminal(tmp_path):
    tokenizer_for(TEMPLATES["keys"]).save_folder(tmp_path)
    text = "é\x9b2J\u202e\nb"
    printed = pytok("reply", tmp_path, stdin=text.encode()).stdout.decode()
    assert '\n    "content": "é\\u009b2J\\u202e\\nb",\n' in printed
