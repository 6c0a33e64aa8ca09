"""One call of every MCP tool, in an order in which each can work. The benchmarks time the same."""

from collections.abc import Generator
from typing import Any

# The tool without its prefix, its arguments, and something that its answer has to hold.
Call = tuple[str, dict[str, Any], str]
TRAITS = ("openness", "conscientiousness", "extraversion", "agreeableness", "neuroticism")


def tour(lock_id: str, tag: str) -> Generator[Call, str, None]:
    """Is sent each answer. `tag` keeps the names of one tour apart from another's."""
    fact = (yield "add", {"kind": "factual", "text": f"Refunds{tag} take five days"}, "five")[:7]
    yield "search", {"query": f"refunds{tag}", "budget": 500}, fact
    yield "get", {"id": fact}, "confidence"
    yield "update", {"id": fact, "text": f"Refunds{tag} take six days"}, "six days"
    yield "feedback", {"belief_id": fact, "signal": "used", "source": "test"}, "→"
    yield "context", {"prompt": f"How long do refunds{tag} take?"}, "six days"
    yield "why", {"prompt": f"How long do refunds{tag} take?"}, "injected"
    yield "history", {"id": fact}, "five days"
    yield "list", {"limit": 5}, fact
    yield "forget", {"which": fact}, "deleted"
    yield "undelete", {"ids": fact}, "factual"
    other = (yield "add", {"kind": "factual", "text": f"Refunds{tag} take 9 days"}, "9 days")[:7]
    yield "conflicts", {}, other
    yield "next", {}, "conflict"
    yield "keep_both", {"one": fact, "other": other}, other
    yield "supersede", {"old": fact, "new": other}, "superseded"
    yield "undo", {}, "Undid"
    yield "merge", {"one": fact, "other": other}, other
    yield "snapshot", {"summary": f"Halfway{tag}"}, "snapshot"
    yield "lock", {"statement": f"Never push{tag} to main"}, "proposal"
    yield "locked", {"pressured": False}, lock_id
    yield "demote", {"belief_id": lock_id}, "only the user"
    yield "stats", {}, "by kind"
    yield "health", {}, "sidecar"
    yield "config", {}, "budget_tokens"
    yield "onboard", {"path": "."}, "files"

    lesson = (yield "lesson_add", {"experience": f"It broke{tag}", "lesson": "Mend"}, "review")[:7]
    yield "lesson_review", {}, lesson
    yield "lesson_apply", {"id": lesson}, "applied"
    yield "lesson_dismiss", {"id": lesson}, "dismissed"

    writer = {"name": f"writer{tag}"}
    yield "persona_create", writer | {"identity": "Writes", "tone": "warm"}, "warm"
    yield "persona_switch", writer, "* writer"
    yield "persona_show", {}, "Writes"
    yield "persona_list", {}, "  default"
    yield "project_describe", {"name": "Shop", "lang": "Rust"}, "language: Rust"
    yield "project_map", writer, "writer"
    yield "projects", {}, "persona writer"
    yield "project_show", {}, "Rust"
    yield "project_unmap", {}, "no persona"
    yield "persona_delete", writer, "restore"
    yield "persona_restore", writer, "Writes"
    yield "persona_switch", {"name": "default"}, "* default"

    yield "skill_sync", {}, "skill"
    yield "skill_index", {}, "0 new"
    yield "skill_list", {}, "pdf"
    yield "skill_search", {"query": "portable documents"}, "pdf"
    yield "skill_show", {"name": "pdf"}, "Fill in"
    yield "skill_used", {"skill": "pdf", "context": "taxes", "with_skills": ["ocr"]}, "ocr + pdf"
    yield "skill_usage", {}, "went well"
    for _ in range(3):
        yield "evolution_log", {"outcome_score": 5, "summary": "Done", "tone_used": "dry"}, "5/5"
    yield "evolve", {}, "Evolved"
    yield "evolution_stats", {}, "dry: 5.0"
    yield "evolution_rules", {}, "dry"
    yield "evolution_history", {}, "evolved rule"

    jq = {"tool_name": "jq"}
    yield "tool_note", jq | {"how_to_use": f"Quote the filter{tag}"}, "Quote"
    steps = {"recipe_name": f"Keys{tag}", "steps": "jq keys", "use_case": "Listing"}
    recipe = (yield "tool_recipe", jq | steps, "jq keys")[:7]
    yield "tool_outcome", {"recipe_id": recipe, "success": False}, "0 of 1"
    yield "tool_show", jq, recipe
    yield "tool_list", {}, "Quote"
    gap = (yield "tool_gap", {"need": f"Faxing{tag}", "context": "A supplier"}, "Faxing")[:7]
    yield "tool_gaps", {}, gap
    yield "tool_resolve", {"id": gap}, "resolved"
    yield "tool_error", jq | {"error_msg": f"bad filter{tag}"}, "failed"
    yield "tool_errors", jq, "bad filter"
    yield "server_add", {"name": "billing", "tool_count": 3}, "billing"
    yield "server_show", {"name": "billing"}, "3"
    yield "server_list", {}, "sentry"

    yield "profile_set", {"field": "editor", "value": "vim"}, "vim"
    yield "profile_get", {"field": "editor"}, "50% sure"
    yield "profile_list", {}, "vim"
    yield "profile_unset", {"field": "editor"}, "deleted"
    yield "profile_analyse", dict.fromkeys(TRAITS, 0.5) | {"summary": "Even"}, "Even"
    yield "profile_analyses", {}, "openness 0.5"
    yield "profile_show", {}, "data quality"
    yield "add", {"kind": "factual", "text": f"Lunch{tag}", "entities": ["Alice"]}, "Lunch"
    yield "relationships", {}, "Alice"
    yield "identity", {"discover": True}, "prefers_tabs"

    belief = (yield "believe", {"statement": f"It rains{tag}", "confidence": 0.8}, "80%")[:7]
    guess = (yield "predict", {"prediction": "Wet", "based_on": belief}, "open")[:7]
    yield "predictions", {"open": True}, guess
    yield "resolve", {"id": guess, "refuted": "Dry"}, "0.80 → 0.60"
    yield "beliefs", {}, "60%"
    yield "calibration", {}, "80%: 0 of"

    cache = f"Cache{tag}"
    yield "graph_add", {"type": "tool", "name": cache}, "(tool)"
    yield "graph_rel", {"from": "Shop", "relation": "USES", "to": cache}, "Shop uses"
    yield "graph_fact", {"entity": cache, "key": "version", "value": "7"}, "version: 7"
    yield "graph_get", {"name": cache}, "Shop uses"
    yield "graph_list", {}, cache
    yield "graph_spread", {"name": "Shop"}, "0.25"
    yield "graph_export", {"format": "dot"}, "digraph"
    yield "narrative", {"name": cache}, "became 7"

    for verb, state in (("complete", "completed"), ("fail", "failed"), ("cancel", "cancelled")):
        run = (yield "run_start", {"task": "Try"}, "running")[:7]
        yield "run_step", {"id": run, "description": "Looked"}, "1. Looked"
        yield f"run_{verb}", {"id": run, "outcome": "Over"}, state
        yield "run_list", {"status": state}, run
        yield "run_show", {"id": run}, "duration"

    yield "guidance", {}, "tabs"
    yield "dream", {"dry_run": True}, "Examined"
    yield "backup", {}, "aelf-"
    yield "reindex", {}, "vector"
    yield "clear", {}, "--namespace"
