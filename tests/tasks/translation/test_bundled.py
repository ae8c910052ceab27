"""The model that comes with whygrad, on sentences and translations written for this test (model-labelled)."""

import pytest

from whygrad import Translator
from whygrad.tasks.translation.evaluate import evaluate

pytestmark = pytest.mark.usefixtures("shipped_model")

PAIRS = [
    ("我妹妹每天早上喝两杯茶。", "My sister drinks two cups of tea every morning."),
    ("他昨天在图书馆丢了钥匙。", "He lost his keys in the library yesterday."),
    ("你知道她为什么不想去医院吗？", "Do you know why she doesn't want to go to the hospital?"),
    ("我们的老师住在车站附近。", "Our teacher lives near the station."),
    ("这辆自行车比我的贵。", "This bicycle is more expensive than mine."),
    ("如果明天下雪，我就不去学校。", "If it snows tomorrow, I won't go to school."),
    ("请不要在厨房里唱歌。", "Please don't sing in the kitchen."),
    ("我父亲从来没有去过中国。", "My father has never been to China."),
    ("她给她的儿子买了一本新书。", "She bought her son a new book."),
    ("你的狗正在桌子下面睡觉。", "Your dog is sleeping under the table."),
    ("我觉得这个问题太难了。", "I think this problem is too difficult."),
    ("他们下个月要卖掉他们的房子。", "They are going to sell their house next month."),
    ("我忘了给我的医生打电话。", "I forgot to call my doctor."),
    ("你哥哥会说几种语言？", "How many languages can your brother speak?"),
    ("孩子们喜欢在河里游泳。", "The children like to swim in the river."),
    ("我已经等这辆公交车一个小时了。", "I've been waiting for this bus for an hour."),
    ("没有人知道他的猫叫什么名字。", "Nobody knows his cat's name."),
    ("她告诉我她很饿。", "She told me that she was hungry."),
    ("這家餐廳的咖啡不太好。", "The coffee in this restaurant isn't very good."),
    ("我們應該在天黑之前離開這裡。", "We should leave here before it gets dark."),
]


def test_it_stays_above_its_floor():
    assert evaluate(Translator.load(), PAIRS).bleu > 70


def test_both_scripts_give_one_translation(whygrad, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bundled").mkdir()  # With no -m, a folder of that name is not meant.
    code, output, _ = whygrad("translate", "我该回家了。", "我該回家了。")
    simplified, traditional = output.splitlines()
    assert (code, traditional) == (0, simplified)
    assert "go home" in simplified


def test_it_translates_into_chinese_too():
    turned = [(english, chinese) for chinese, english in PAIRS]
    assert evaluate(Translator.load(target="zh"), turned).bleu > 55


def test_it_translates_labels_of_one_word():
    labels = {"Log in": "登录", "Save": "保存", "Delete": "删除", "Password": "密码", "Cancel": "取消"}
    assert Translator.load(target="zh").translate(list(labels)) == list(labels.values())


def test_a_common_word_with_a_capital_is_not_taken_for_a_name():
    translator = Translator.load(target="zh")
    assert translator.translate(["Draft", "Done", "Paris", "Mark"]) == ["草稿", "完成", "巴黎", "马克"]


def test_corner_brackets_are_read_as_quotation_marks():
    cornered, curly = Translator.load().translate(["他說：「我該回家了。」", "他说：“我该回家了。”"])
    assert cornered == curly


def test_tags_go_round_whole_chinese_words():
    texts = ["Click <b>Save</b> to keep your changes.", "Read the <a>installation guide</a> first."]
    saving, reading = Translator.load(target="zh").translate(texts)
    assert "<b>保存</b>" in saving
    assert "<a>安装指南</a>" in reading


def test_three_dots_are_no_loop():
    (label,) = Translator.load(target="zh").assess(["Save as..."])
    assert label.text.endswith("...")
    assert not [flag for flag in label.flags if flag.startswith("loop")]


@pytest.mark.parametrize(("language", "wanted"), [("zh_Hans", "删除"), ("zh_TW", "刪除")])
def test_a_catalogue_goes_into_the_language_that_it_declares(whygrad, save, language, wanted):
    header = f'msgid ""\nmsgstr "Language: {language}\\nContent-Type: text/plain; charset=UTF-8\\n"\n\n'
    catalogue = save("admin.po", header + 'msgid "Delete"\nmsgstr ""\n')
    assert f'msgstr "{wanted}"' in whygrad("translate", "--input", catalogue)[1]
    assert 'msgstr "Delete"' in whygrad("translate", "--input", catalogue, "--to", "en")[1]


def test_english_without_a_direction_is_told_the_flag(whygrad):
    said = whygrad("translate", "I should go home now.")[2]
    assert "give --to zh" in said
    assert "opus-mt" not in said


def test_its_flags_tell_a_plain_sentence_from_a_hard_one():
    plain, hard = Translator.load().assess(["我妹妹每天早上喝茶。", "饕餮纹鼎彝斑驳陆离，氤氲着殷墟的诡谲。"])
    assert not plain.flags
    assert hard.flags
    assert plain.confidence > hard.confidence


def test_it_is_small(shipped_model):
    assert sum(path.stat().st_size for path in shipped_model.iterdir()) < 25_000_000
