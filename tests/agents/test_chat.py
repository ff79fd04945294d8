def test_a_prompt_is_the_system_message_and_the_history_follows(run, server, tmp_path):
    (tmp_path / "marlo.md").write_text("You are Marlo. It costs ${price}.\n")
    outcome = run("lane=narrative", "rubric=narrative_code", "arm=chat", "axis.path=marlo.md")
    assert outcome.values
    assert server.calls[2].system.endswith("You are Marlo. It costs ${price}.\n")
    assert [m["role"] for m in server.calls[1].messages] == ["system", "user", "assistant", "user"]
