from pathlib import Path

import pytest
from conftest import run_python
from hypothesis import given
from hypothesis import strategies as st

from marinedet import MarinedetError
from marinedet.cli.arguments import parse_arguments
from marinedet.options.declare import describe, given_options
from marinedet.options.training import TrainOptions


def test_every_spelling_of_an_option():
    words = ["a=1", "--b", "-2", "--save-json", "--c=x=y", "d=[fog,", "rain]", "resume", "--plots", "False"]
    switches = ["save_json", "resume", "plots"]
    assert parse_arguments(words, [*"abcd", *switches], switches) == {
        "a": "1", "b": "-2", "save_json": "True", "c": "x=y", "d": "[fog,rain]", "resume": "True", "plots": "False"
    }  # fmt: skip


@given(st.text(min_size=1).filter(lambda text: text not in ("None", "null")))
def test_a_name_stays_text(text):
    assert given_options(TrainOptions, parse_arguments([f"name={text}", "seed=1"], ["name", "seed"], [])) == {
        "name": text,
        "seed": 1,
    }


@given(
    st.sampled_from([name for name, _, _ in describe(TrainOptions)]), st.text("0123456789.,-:e[]fognaTru ", max_size=7)
)
def test_any_value_is_parsed_or_refused_by_name(key, value):
    try:
        assert given_options(TrainOptions, {key: value}).keys() <= {key}
    except MarinedetError as error:
        assert key in str(error)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train epoch=3", "Did you mean 'epochs'"),
        ("predict epochs=3", "'epochs' is not an option"),
        ("train epochs=0", "whole number of at least 1"),
        ("train lr0=nan", "lr0=nan is not valid"),
        ("train epochs", "needs a value"),
        ("train seed=1 seed=2", "twice"),
        ("val weather=fogg", "Did you mean 'fog'"),
        ("val imgsz=99999", "at most 4096"),
        ("val device=0,1", "Only training"),
        ("val data=nowhere", "no file, folder or named dataset 'nowhere'"),
        ("predict source=a.jpg b.jpg", "quotes"),
        ("predict source=[red]x", "[red]x has no"),
        ("train cfg=deim-m", "Did you mean"),
    ],
)
def test_a_mistake_gives_one_message_and_no_files(cli, words, message):
    result = cli(*words.split())
    assert result.exit_code == 1
    assert message in result.output
    assert len(result.output.splitlines()) == 1
    assert not list(Path().iterdir())


def test_cfg_files_give_way_to_the_command_line():
    Path("mine.yaml").write_text(
        "\ufeffepochs: 7\r\nlr0: 1e-3\r\nweather: {fog: 2, rain: 1}\r\nimgsz: [300, 640]\r\nname: 007\r\n", "utf-8"
    )
    given = given_options(TrainOptions, {"cfg": "mine.yaml", "epochs": "9"})
    assert given == {"epochs": 9, "lr0": 0.001, "weather": {"fog": 2, "rain": 1}, "imgsz": (320, 640), "name": "007"}
    Path("mine.yaml").write_text("epoch: 7")
    with pytest.raises(MarinedetError, match=r"'epoch' in mine\.yaml"):
        given_options(TrainOptions, {"cfg": "mine.yaml"})


def test_help_and_mistakes_import_nothing_heavy():
    code = """
import sys
from marinedet.cli.app import app
for words in (["--help"], ["train", "--help"], ["train", "epoch=1"]):
    app(words, standalone_mode=False)
print(sorted({"torch", "numpy", "cv2", "openvino"} & set(sys.modules)))
"""
    output = run_python(code)
    assert "Peak learning rate" in output
    assert output.splitlines()[-1] == "[]"
