"""BRIDGE"""

# ruff: noqa
from whygrad.insight.render.model_card import draw_card as card  # BRIDGE
from whygrad.insight.render.model_card import draw_plain_network_card as plain_card  # BRIDGE
from whygrad.insight.render.model_card import recorded_curves as curves  # BRIDGE
from whygrad.insight.render.model_card import list_parts as parts  # BRIDGE
from whygrad.insight.render.network_diagram import can_be_drawn as can_be_drawn  # BRIDGE
from whygrad.insight.render.network_diagram import LayerWeights as Neurons  # BRIDGE
