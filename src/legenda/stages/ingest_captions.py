"""Read every source into one kind of table, with its splits."""

from legenda.data.tables import CAPTIONS, read_tables
from legenda.params import Params


def run(params: Params) -> None:
    read_tables(params.data, params.sources).save(CAPTIONS)
