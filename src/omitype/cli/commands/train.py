"""`omitype train`: build a model from any labelling."""

from argparse import ArgumentParser, Namespace

from omitype import pipeline
from omitype.cli import arguments as shared_arguments
from omitype.cli.messages import format_summary
from omitype.cli.options import add_options, get_parameters
from omitype.formatting import format_count


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("labels", metavar="LABELS", help="a table of samples and their labels")
    shared_arguments.add_input_arguments(parser, "the output directory", reads_labels=True)
    add_options(parser, pipeline.TrainOptions)
    shared_arguments.add_no_report_argument(parser)
    shared_arguments.add_resource_arguments(parser)


def execute_command(arguments: Namespace) -> list[str]:
    summary = pipeline.train(
        arguments.labels,
        shared_arguments.build_inputs(arguments),
        arguments.out,
        options=pipeline.TrainOptions(**get_parameters(arguments, pipeline.TrainOptions)),
        report=not arguments.no_report,
        command=arguments.command_line,
    )
    scores, features = summary["cross_validation"], format_count(summary["n_features"], "feature")
    lines = [
        f"Trained on {scores['n_samples']:,} samples of {summary['n_clusters']} subtypes, with {features}.",
        f"Cross-validated accuracy: {scores['accuracy']:.1%} (all features: {scores['all_features_accuracy']:.1%}; "
        f"largest subtype: {scores['majority_accuracy']:.1%}).",
    ]
    return format_summary(summary, lines, arguments.out)
