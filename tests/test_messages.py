import copy
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whygrad.errors import InputError, in_python
from whygrad.messages import LIST_COMMA, Message, Option, bilingual, for_python, join, plural, render

RESUME = "Stopped and saved at step {step:,}. To go on, run the same command with {--resume}."


def test_a_message_is_its_english_and_finds_its_chinese_in_the_catalogue():
    message = Message(RESUME, step=1200)
    assert message == "Stopped and saved at step 1,200. To go on, run the same command with --resume."
    assert message.zh == "已在第 1,200 步停止并保存。要继续训练，请加上 --resume，再运行同一条命令。"


@pytest.mark.parametrize(
    ("option", "flag", "argument"),
    [
        (Option("--batch-tokens"), "--batch-tokens", "`batch_tokens`"),
        (Option("--lr", 0.1), "--lr 0.1", "`lr=0.1`"),
        (Option("--to", "zh"), "--to zh", '`target="zh"`'),
        (Option("--no-scale"), "--no-scale", "`scale=False`"),
        (Option("--overwrite"), "--overwrite", "`overwrite=True`"),
        (Option("-o"), "-o", "`folder`"),
    ],
)
def test_an_option_is_a_flag_in_a_command_and_an_argument_in_python(option, flag, argument):
    message = Message("Give {option}.", option=option)
    assert message == f"Give {flag}."
    assert for_python(message) == f"Give {argument}."


@settings(derandomize=True, max_examples=200)
@given(st.text("{}-:!` 0lr", max_size=12))
def test_a_users_text_is_never_read_as_a_field_or_a_flag(text):
    message = Message("Error: {mistake}", mistake=join([text, bilingual(text, text)], LIST_COMMA))
    assert for_python(message) == f"Error: {text}, {text}"
    assert for_python(message, "zh") == f"错误：{text}、{text}"
    assert render(text, "zh") == text


def test_a_plural_follows_its_count_in_english_alone():
    one, two = (plural("line {numbers}", "lines {numbers}", count=n, numbers="3") for n in (1, 2))
    assert (one, two) == ("line 3", "lines 3")
    assert one.zh == two.zh == "第 3 行"


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))])
def test_a_copy_of_an_error_keeps_its_chinese(duplicate):
    message = Message("Error: {mistake}", mistake=Message(RESUME, step=3))
    assert duplicate(InputError(message)).message.zh == message.zh


def test_a_public_function_words_its_error_in_the_language_that_it_was_given():
    @in_python
    def fail(lang=None):
        raise InputError(Message(RESUME, step=3))

    with pytest.raises(InputError, match="with `resume=True`"):
        fail()
    with pytest.raises(InputError, match="请加上 `resume=True`"):
        fail(lang="zh")
