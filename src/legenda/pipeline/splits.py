"""The validated splits of the sources, which may cover different images."""

from collections.abc import Mapping

from legenda.core.files import read_json
from legenda.core.records import SplitCaptions, SystemId
from legenda.pipeline import paths
from legenda.pipeline.params import Params


def load_splits(params: Params) -> dict[str, SplitCaptions]:
    return {source: read_json(paths.validated(source)) for source in params.sources}


def images_in(sources: Mapping[str, SplitCaptions], split: str) -> list[str]:
    """Those of any source. Every system captions all of the test split's."""
    return list(dict.fromkeys(image for splits in sources.values() for image in splits[split]))


def text_sources(params: Params, model: SystemId) -> tuple[str, ...]:
    """Those with captions without pictures. The budget study counts captions, so it has none."""
    is_own = model.lane.startswith("own")
    return tuple(source for source in model.sources if is_own and source in params.model.text)


def text_of(params: Params, model: SystemId) -> dict[str, dict[str, list[str]]]:
    return {source: read_json(paths.text_only(source)) for source in text_sources(params, model)}
