"""This module fills one of whygrad's networks with the weights of a model from Hugging Face.

It is strict: every parameter must get exactly one array of the right shape, and every array must have a parameter,
unless the reader lists it as unused. The layers' arrays are copied one at a time as they are read, so that a large
model is never in memory twice.

The `reader` knows the model's architecture and its weights' names, and `shape` holds the network's sizes and options. A
*table* is a weight with a row for each token: an embedding or the output layer. A *tie* is an option of the shape that
makes one table serve as another (weight tying).
"""

from dataclasses import replace
from typing import Any

import numpy as np

from whygrad.core.arrays import check_shape
from whygrad.core.parameters import Parameters
from whygrad.messages import Message
from whygrad.pretrained.reader import NetworkType, Reader, ShapeType, Weights, unexpected_weight

# A transposed matrix is copied in strips of this many columns, which stay in the processor's cache.
STRIP_COLUMNS = 64


def load_weights(reader: Reader[ShapeType, NetworkType, Any], shape: ShapeType) -> NetworkType:
    """Return a network of this shape with the model's weights. A damaged or mismatched file raises ValueError.

    If the config ties two tables, but the file holds different numbers for them, the network keeps them apart.
    """
    network = _allocate_network(reader, shape)
    loaded, published_tables = _load_layers(reader, network.parameters)
    tables = reader.choose_tables(published_tables, shape)

    untied_shape = _untie_differing_tables(reader, shape, tables)
    if untied_shape != shape:  # Build the network again with separate tables, and move the layers over.
        tied_parameters = network.parameters
        network = _allocate_network(reader, untied_shape)
        for name in loaded:
            _copy(tied_parameters[name].value, network.parameters[name].value)

    for parameter in network.parameters:
        if parameter.name in tables:
            table = reader.scale_table(parameter.name, tables[parameter.name])
            check_shape(parameter.name, table, parameter.shape)
            _copy(table, parameter.value)
        elif parameter.name not in loaded:
            raise ValueError(Message("it has no weights for {name}", name=parameter.name))
    return network


def _allocate_network(reader: Reader[ShapeType, NetworkType, Any], shape: ShapeType) -> NetworkType:
    """Build a network, and give its parameters one flat buffer whose numbers are not yet set."""
    network = reader.build_network(shape)
    network.parameters.bind(np.empty(network.parameters.size, np.float32))
    return network


def _load_layers(reader: Reader[Any, Any, Any], parameters: Parameters) -> tuple[set[str], Weights]:
    """Copy in every weight but the tables. Return the names of the parameters filled, and the tables as published."""
    waiting = {parameter.name: parameter for parameter in parameters}
    loaded = set()
    tables = {}
    for published_name, array in reader.files.weights():
        if published_name in reader.unused_weights:
            continue
        if reader.is_table(published_name):
            tables[published_name] = array
            continue
        converted = reader.convert_weight(published_name, array)
        if not converted or not converted.keys() <= waiting.keys():
            raise unexpected_weight(published_name)
        for name, values in converted.items():
            parameter = waiting.pop(name)
            check_shape(published_name, values, parameter.shape)
            _copy(values, parameter.value)
            loaded.add(name)
    return loaded, tables


def _untie_differing_tables(reader: Reader[ShapeType, Any, Any], shape: Any, tables: Weights) -> ShapeType:
    """Return the shape without each tie whose two tables differ in the file."""
    for tie in reader.ties:
        has_both = tie.table in tables and tie.tied_to in tables
        if not has_both or not getattr(shape, tie.setting):
            continue
        table = tables[tie.table]
        other = tables[tie.tied_to]
        if table is not other and not np.array_equal(table, other):
            shape = replace(shape, **{tie.setting: False})
    return shape


def _copy(source: np.ndarray, destination: np.ndarray) -> None:
    """Copy an array. One that is not contiguous, such as a transposed matrix, goes in strips of columns."""
    if source.flags.c_contiguous:
        destination[...] = source
        return
    for first in range(0, source.shape[-1], STRIP_COLUMNS):
        strip = slice(first, first + STRIP_COLUMNS)
        destination[..., strip] = source[..., strip]
