"""The caption bank, the word regression behind it, and the consensus that it joins."""

import numpy as np
import pytest
import torch
from tiny_models import CAPTIONS, recipe

from legenda.captioner.decoding.bank import FILE, CaptionBank
from legenda.captioner.decoding.confidence import by_neighbours
from legenda.captioner.decoding.consensus import Consensus
from legenda.captioner.settings import SearchOptions
from legenda.captioner.train import words as module
from legenda.captioner.train.banking import BankMaker, make_bank
from legenda.captioner.train.loop import Trainer, build
from legenda.captioner.train.sources import SourceSplits, TokenisedSource, with_usable_text
from legenda.captioner.train.words import WordRegression, lexicon_of, tower_embeddings
from legenda.core.errors import LegendaError
from legenda.metrics.cider import agreement, cider_d
from legenda.metrics.lexical import fit_frequencies
from legenda.metrics.repeats import repeats_a_phrase
from legenda.metrics.tokens import words

WORDS = [f"w{n}" for n in range(40)]


class World:
    """Pictures that are the sum of their three words' directions. The last ten are text only."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.directions = torch.from_numpy(self.random.normal(size=(40, 48))).float()
        self.pictured = [self.random.choice(30, 3, replace=False).tolist() for _ in range(300)]
        self.text = [[n, n + 1] for n in range(30, 40, 2)]

    def pooled(self, scenes):
        return torch.stack([self.directions[each].sum(0) + 3 for each in scenes])

    def bank(self, with_tower):
        scenes = [*self.pictured, *self.text]
        entries = [[[WORDS[n] for n in each]] for each in scenes]
        lexicon = lexicon_of(entries)
        tower = self.directions[list(map(WORDS.index, lexicon.words))] if with_tower else None
        regression = WordRegression(lexicon, entries[:300], tower)
        tokens = [[[99, *each]] for each in scenes]
        return make_bank(regression, self.pooled(self.pictured), entries, tokens)

    def found(self, bank, scenes):
        return [bank.nearest(bank.locate(x), 1)[0][0] for x in self.pooled(scenes).numpy()]


@pytest.mark.parametrize("seed", range(3))
def test_a_picture_finds_its_words_and_only_a_text_tower_knows_those_of_no_picture(seed):
    world = World(seed)
    without, with_tower = world.bank(False), world.bank(True)
    for bank in (without, with_tower):
        found = world.found(bank, world.pictured[:30])
        assert list(map(set, found)) == list(map(set, world.pictured[:30]))
    assert world.found(with_tower, world.text) == world.text
    assert sum(map(list.__eq__, world.found(without, world.text), world.text)) <= 1


@pytest.mark.parametrize("with_tower", [False, True])
def test_the_regression_is_kernel_ridge_regression(with_tower):
    world = World(0)
    entries = [[[WORDS[n] for n in each]] for each in world.pictured[:25]]
    lexicon, targets = lexicon_of(entries), torch.randn(25, 5)
    tower = torch.randn(len(lexicon.words), 7) if with_tower else None
    bags = torch.zeros(25, len(lexicon.words))
    for row, (places, weights) in zip(bags, map(lexicon.bag, entries), strict=True):
        row[places] = torch.from_numpy(weights).float()
    bags, targets = bags - bags.mean(0), targets - targets.mean(0)
    kernel = module.OWN_VARIANCE * bags @ bags.T
    if with_tower:
        kernel += bags @ tower @ (bags @ tower).T / (bags @ tower).square().sum(1).mean()
    expected = kernel @ torch.linalg.solve(kernel + module.RIDGE * torch.eye(25), targets)

    regression = WordRegression(lexicon, entries, tower)
    word_map = regression.word_map(regression.fit(targets))
    assert np.stack(list(map(word_map, entries))) == pytest.approx(expected.numpy(), abs=1e-4)


def test_a_saved_bank_finds_the_same_and_a_damaged_one_is_refused(tmp_path):
    world = World(0)
    (bank := world.bank(True)).save(tmp_path)
    loaded = CaptionBank.load(str(tmp_path))
    assert world.found(loaded, world.text) == world.found(bank, world.text)
    whole = (tmp_path / FILE).read_bytes()
    middle = len(whole) // 2
    for damaged in (whole[:middle], whole[:middle] + b"x" * 9 + whole[middle + 9 :], b"", b"{}"):
        (tmp_path / FILE).write_bytes(damaged)
        with pytest.raises(LegendaError, match="or a damaged one"):
            CaptionBank.load(str(tmp_path))


def test_words_are_embedded_once_and_only_by_a_siglip(tiny, monkeypatch):
    assert tower_embeddings(tiny("clip"), ["homem"], "fp32") is None
    first = tower_embeddings(tiny("siglip"), ["homem", "praia", "azul"], "fp32")
    assert first.shape == (3, 32)
    assert not torch.allclose(first[0], first[1])
    monkeypatch.setattr(module, "load_pretrained", None)
    again = tower_embeddings(tiny("siglip"), ["azul", "homem", "praia"], "fp32")
    assert torch.allclose(again, first[[2, 0, 1]], atol=1e-6)


@pytest.fixture
def world():
    return World(0)


@pytest.fixture
def consensus(world):
    consensus = Consensus(lambda tokens: " ".join(WORDS[n] for n in tokens))
    consensus.bank = world.bank(True)
    consensus.frequencies = fit_frequencies([consensus.decode(x)] for x in world.pictured)
    return consensus


def test_the_neighbours_outvote_samples_that_lack_the_words(world, consensus):
    drawn, pooled = [[[0, 1], [0, 1], [0, 2]]], world.pooled([[30, 31]]).numpy()
    search = SearchOptions(samples=3, neighbours=3)
    assert consensus.choose_all(drawn, search, None)[0].tokens == [0, 1]
    assert consensus.choose_all(drawn, search, pooled)[0].tokens == [30, 31]


def test_the_confidence_is_lowest_for_a_picture_unlike_any_in_the_bank(world, consensus):
    scenes, search = world.pictured[:20], SearchOptions(samples=3, neighbours=5)
    pooled = world.pooled(scenes).numpy()
    strange = pooled.mean(0) + world.random.normal(size=pooled.shape).astype(np.float32)
    known, unknown = (
        [each.confidence for each in consensus.choose_all([[x] * 3 for x in scenes], search, seen)]
        for seen in (pooled, strange)
    )
    assert 0 <= min(unknown) <= max(unknown) < min(known) <= max(known) <= 1


def test_the_confidence_is_a_geometric_mean_that_stays_between_0_and_1():
    assert by_neighbours(1.0, 0.2, 0.4) == pytest.approx(0.2)
    assert by_neighbours(1.0, -0.2, -0.4) == 0
    assert by_neighbours(10.001, 1.001, 1.001) == 1


@pytest.mark.parametrize("seed", range(5))
def test_agreement_by_votes_is_the_weighted_sum_of_cider_d(seed):
    random = np.random.default_rng(seed)
    captions = [random.choice(WORDS[:5], random.integers(0, 9)).tolist() for _ in range(7)]
    frequencies = fit_frequencies([" ".join(each)] for each in captions)
    votes = random.dirichlet(np.ones(7))
    pairs = np.array([cider_d(captions, [each], frequencies) for each in captions]).T
    np.fill_diagonal(pairs, 0)
    assert agreement(captions, frequencies, votes) == pytest.approx(pairs @ votes)


@pytest.mark.parametrize(
    ("caption", "repeats"),
    [
        ("Um homem de capacete e capacete.", True),
        ("Um homem de camisa azul e uma camisa azul.", True),
        ("Um cão preto e um cão branco.", False),
        ("Dois cães correm lado a lado.", False),
        ("Em um parque, em um dia de sol.", False),
        ("", False),
    ],
)
def test_what_counts_as_a_repeat(caption, repeats):
    assert repeats_a_phrase(words(caption)) == repeats


def test_repeats_are_passed_over_unless_all_repeat_and_a_bonus_favours_length():
    texts = ["um cão azul e cão azul", "um cão azul", "um cão azul corre na praia deserta hoje"]
    consensus = Consensus(lambda tokens: texts[tokens[0]])
    consensus.frequencies = fit_frequencies([each] for each in CAPTIONS)

    def chosen(samples, **search):
        [choice] = consensus.choose_all([[[n] for n in samples]], SearchOptions(**search), None)
        return choice.tokens[0]

    samples = [0, 0, 0, 0, 1, 1, 2]
    assert chosen(samples) == 0
    assert chosen(samples, drop_repeats=True) == 1
    assert chosen(samples, drop_repeats=True, word_bonus=1) == 2
    assert chosen([0, 0], drop_repeats=True) == 0


def test_text_that_is_too_long_or_too_rare_is_left_out(tiny, split, monkeypatch):
    text = {"a": ["Dois cães correm.", "xyz correm."], "b": ["cães " * 70], "c": ["猫"]}
    sources = [SourceSplits("native", split, split, text)]
    assert with_usable_text(sources, tiny("bert"), 60)[0].text == {"a": text["a"]}
    monkeypatch.setattr("legenda.captioner.train.sources.CAPTIONS_A_USE", 2)
    assert with_usable_text(sources, tiny("bert"), 60)[0].text == {"a": text["a"][:1]}


@pytest.mark.parametrize("frozen", [True, False])
def test_a_trained_model_can_say_a_caption_that_it_has_only_as_text(tiny, images, split, frozen):
    plan = recipe(freeze_encoder=frozen, cut_vocabulary=True, epochs=1)
    sources = [SourceSplits("native", split, split, {"t": ["xyz na praia."]})]
    captioner = build(tiny("siglip"), tiny("bert"), plan, sources, 0)
    run = Trainer(captioner, images, sources, plan, 0)
    run.select_best(run.fit(), "native")
    bank = BankMaker(run.sources, tiny("siglip"), "fp32").bank(run.sources[0], run.pooled)
    [tokens], _ = bank.nearest(bank.entries[-1], 1)
    assert captioner.vocabulary.decode(tokens) == "xyz na praia."
    assert tokens[-1] == captioner.generation.end


def test_a_caption_that_training_cuts_short_stays_out_of_the_bank(tiny):
    vocabulary = build(tiny("vit"), tiny("bert"), recipe(), [], 0).vocabulary
    split = {"a": ["cães cães", "cães cães cães"], "b": ["cães cães cães"]}
    source = TokenisedSource(SourceSplits("native", split, {}), vocabulary, 3)
    assert source.whole_captions(split) == {"a": vocabulary.encode(["cães cães"], 3)}
