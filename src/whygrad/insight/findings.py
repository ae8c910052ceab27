"""BRIDGE"""

# ruff: noqa
from whygrad.insight.diagnosis import Diagnosis as Diagnosis  # BRIDGE
from whygrad.insight.render.blocks import command_line as command_line  # BRIDGE
from whygrad.messages import Message, bilingual

CAUSES_IN_CHINESE = {
    "conflicting-labels": "标签互相矛盾",
    "dead-units": "神经元死亡",
    "defaults": "改回默认设置",
    "different-operation": "运算与名字不符",
    "forgotten": "忘掉了原先学会的东西",
    "future-leak": "偷看了后面的词元",
    "identical-neurons": "神经元完全相同",
    "lr-too-high": "学习率太大",
    "merged-rows": "不同的行被并成一行",
    "misaligned-corpus": "语料没有对齐",
    "no-better-than-counting": "不比数词频更好",
    "no-nonlinearity": "缺少非线性",
    "not-separable": "线性不可分",
    "output-range": "输出够不到目标",
    "overfit": "过拟合",
    "saturated": "激活函数饱和",
    "source-ignored": "没有看源句",
    "too-narrow": "网络太窄",
    "too-slow": "学得太慢",
    "training-loop": "训练循环有误",
    "uninformative-inputs": "输入不含所需的信息",
    "unknown-words": "未知词元太多",
    "unscaled-inputs": "输入没有标准化",
    "wrong-backward": "反向传播写错了",
}


def heading(cause: str) -> Message:  # BRIDGE: use `Finding.title` and `TreatmentStep.title`
    return bilingual(cause, f"{CAUSES_IN_CHINESE[cause]}（{cause}）" if cause in CAUSES_IN_CHINESE else cause)
