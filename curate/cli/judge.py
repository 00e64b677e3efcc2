"""The judge command and its output."""

from typing import Any

import click

import curate
from curate.cli import options, render
from curate.cli.text import print_json, say, table
from curate.feedback import counted, note

ABSTENTIONS = {"unsure": "unsure", "disagreed": "changed with the order", "unreadable": "unreadable"}


@click.command()
@options.dataset
@click.option("--endpoint", metavar="URL", help="An OpenAI-compatible server. Frames go there, and nowhere else.")
@click.option("--model", metavar="NAME", help="A vision-language model that it serves.")
@click.option("--key-env", metavar="VARIABLE", help="The environment variable that holds its key.")
@click.option("--budget", default=1000, metavar="N", help="The most requests, with retries and earlier runs; 1000.")
@click.option("--camera", metavar="NAME", help="By default the first that is not on an arm.")
@click.option("--task", metavar="TEXT", help="Tell the model this, in place of the dataset's task texts.")
@click.option("--concurrency", default=4, metavar="N", help="Requests at a time; 4 by default.")
@click.option("--timeout", default=120.0, metavar="SECONDS", help="For each request; 120 by default.")
@click.option("--max-tokens", default=2000, metavar="N", help="For each reply, with its reasoning; 2000 by default.")
@click.option("--encoder", metavar="NAME", help="The backbone whose features the reward is learned on.")
@click.option("--device", metavar="cpu|cuda|mps", help="For the encoder; by default a GPU, if there is one.")
@click.option("--seed", default=0, metavar="N", help="0 by default.")
@click.option("--as", "name", default="return", metavar="NAME", help="Keep the label under another name.")
@click.option("--dry-run", is_flag=True, help="State the requests. Send and write nothing.")
@click.option("--output", metavar="DIR", help="Write a changed copy there, and leave the dataset as it is.")
@options.as_json
def judge(as_json: bool, **arguments: Any) -> None:
    """Learn a reward from a vision-language model's preferences (SPEAR).

    \b
      curate judge --dry-run
      curate judge --endpoint http://localhost:8000/v1 --model Qwen/Qwen3-VL-8B-Instruct
      curate judge --endpoint https://host/v1 --model NAME --key-env HOST_KEY --budget 2000

    A comparison takes up to four requests. Answers are saved, so the same command resumes, and a larger
    --budget carries on.
    """
    results = curate.judge.results(**arguments)
    if plan := results.details.get("plan"):
        return print_json(plan) if as_json else _plan(plan)
    found = results.details["judge"]
    facts, refusal = _facts(found), f"No reward was written: {found['refusal']}."
    if as_json:
        for text in [*map(": ".join, facts), *[refusal] * bool(found["refusal"])]:
            note(text)
        return print_json(results.records)
    say(f"Model-labelled by {found['model']}, from {found['camera']}", bold=True)
    table(["", ""], facts, (0, 1))
    say()
    if found["refusal"]:
        say(refusal, bold=True)
        say(_advice(found))
    else:
        render.summary(results, False)
    if results.written:
        say(f"Wrote {counted(found['pairs'], 'model-labelled pair')} to meta/curate_pairs/{found['table']}.parquet.")


def _facts(found: dict[str, Any]) -> list[list[str]]:
    facts = [
        ["requests", f"{found['requests']:,} of the budget's {found['budget']:,}; {found['sent']:,} in this run"],
        ["comparisons", f"{found['comparisons']:,}, of which {found['pairs']:,} were answered"],
    ]
    if found["comparisons"]:
        causes = ", ".join(f"{count:,} {ABSTENTIONS[cause]}" for cause, count in found["abstentions"].items())
        facts.append(["abstention rate", f"{found['abstention_rate']:.0%} ({causes})"])
    if answers := found["held_out_answers"]:
        low, high = found["held_out_interval"]
        accuracy = f"{found['held_out_accuracy']:.0%} of {counted(answers, 'answer')} on unseen episodes"
        facts.append(["held-out accuracy", f"{accuracy} (95% interval {low:.0%} to {high:.0%})"])
    return [*facts, ["replies saved in", found["saved_in"]]]


def _advice(found: dict[str, Any]) -> str:
    from curate.preference.spear.protocol import REQUESTS

    if found["abstentions"]["unreadable"] > found["comparisons"] / 2:
        return "Most replies held no answer. Try a stronger model, or more --max-tokens."
    if (found["abstention_rate"] or 0) > 0.8 or found["held_out_answers"] >= 30:
        return "Try a stronger model, another --camera, or a clearer --task."
    if found["budget"] - found["requests"] >= REQUESTS:  # it stopped by itself
        return "It needs more or longer episodes to test on."
    return "A larger --budget carries on from these answers."


def _plan(plan: dict[str, Any]) -> None:
    earlier = f" Earlier runs sent {plan['spent']:,} of the budget's {plan['budget']:,}." * bool(plan["spent"])
    say(f"Would send at most {counted(plan['requests'], 'request')}, retries included.{earlier}", bold=True)
    width, height = plan["image_size"]
    facts = {
        "to": f"{plan['endpoint'] or '(give --endpoint)'}, model {plan['model'] or '(give --model)'}",
        "key": f"from {plan['key_env']}" if plan["key_env"] else "none",
        "for": f"about {counted(plan['comparisons'], 'comparison')}, each of two descriptions and two orders",
        "images": f"1 in a description and 2 in an order: {width}x{height} JPEGs of {plan['camera']}",
        "of": f"{counted(plan['episodes'], 'episode')} and {counted(plan['tasks'], 'task')}",
        "replies": f"at most {plan['max_tokens']:,} tokens each",
    }
    table(["", ""], [[key, value] for key, value in facts.items()], (0, 1))
    for kind, text in plan["prompts"].items():
        say()
        say(f"The {kind} prompt", bold=True)
        for line in text.splitlines():
            say(f"  {line}")
    say()
    say("Dry run: nothing was sent or written.")
