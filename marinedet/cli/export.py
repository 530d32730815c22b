"""marinedet export"""

from marinedet.cli.console import print_table, say
from marinedet.deploy.export import export


def run(values: dict[str, str]) -> None:
    result = export(**values)
    form, verdict = result.form, result.verdict
    if verdict.scores:
        rows = [
            [weather, f"{100 * before:.2f}", f"{100 * after:.2f}", f"{100 * (after - before):+.2f}"]
            for (weather, before), after in zip(verdict.source_scores.items(), verdict.scores.values(), strict=True)
        ]
        print_table("mAP, %", ["Weather", "Source", "Export" if result.run else "Graph", "Change"], rows)
    checked = "The export" if result.run else "Its graph, in ONNX Runtime,"
    say(
        f"{checked} agrees with the source: boxes to {verdict.agreement.boxes:.3%} of the input, "
        f"and scores to {verdict.agreement.scores:.2%}."
    )
    if not result.run:
        say("The engine itself was NOT RUN, as there is no GPU here. It checks itself on a stored probe when loaded.")
    takes = "any size" if form.dynamic else f"{form.size[1]}x{form.size[0]}"
    say(
        f"{'Replaced' if result.replaced else 'Saved'} {result.path}: "
        f"{form.precision}, {takes}, batch {form.batch}, {result.megabytes:.1f} MB"
    )
