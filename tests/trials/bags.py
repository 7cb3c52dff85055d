"""Writes a log's robot messages as `ros2 bag record` would have."""

import heapq

from rosbags.rosbag2 import CompressionFormat, StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from surefoot.trials.channels import LOWCMD, LOWSTATE
from surefoot.trials.tables import schemas


def write_bag(folder, trial, storage=StoragePlugin.MCAP, names=None, compression=None, stamp=None):
    """`names` gives the topics on which each of the two appears."""
    store, streams = get_typestore(Stores.EMPTY), []
    writer = Writer(folder, version=8, storage_plugin=storage)
    if compression:
        writer.set_compression(compression, CompressionFormat.ZSTD)
    with writer:
        for topic, copies in (names or {LOWSTATE: [LOWSTATE], LOWCMD: [LOWCMD]}).items():
            schema = schemas(trial.header)[topic]
            store.register(get_types_from_msg(schema.definition, schema.name))
            for name in copies:
                connection = writer.add_connection(str(name), schema.name, typestore=store)
                times = trial.tables[topic]["time"].tolist()
                rows = zip(times, trial.messages(topic), strict=True)
                streams.append([(time, connection, data) for time, data in rows])
        for time, connection, data in heapq.merge(*streams, key=lambda each: each[0]):
            writer.write(connection, (stamp or trial.header.stamp)(time), data)
    return folder
