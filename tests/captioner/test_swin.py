import pytest
import torch
import transformers as hf

from legenda.captioner.swin import swin_features


def swin(**changes):
    torch.manual_seed(0)
    shape = {"depths": [2, 2], "num_heads": [2, 4], "window_size": 4, "embed_dim": 16}
    model = hf.SwinModel(hf.SwinConfig(**shape | changes)).eval()
    for weight in model.parameters():  # the relative positions start at zero
        weight.data += 0.3 * torch.randn_like(weight)
    return model


@pytest.mark.parametrize(
    ("size", "changes"),
    [
        ((32, 32), {}),
        ((64, 96), {}),
        ((48, 48), {"window_size": 3}),
        ((40, 56), {}),  # needs padding
        ((32, 32), {"qkv_bias": False}),
    ],
)
def test_features_and_gradients_equal_the_stock_models(size, changes):
    model = swin(**changes).double()
    values = torch.randn(2, 3, *size, dtype=torch.double)
    ours, stock = swin_features(model, values), model(values).last_hidden_state
    torch.testing.assert_close(ours, stock, atol=1e-5, rtol=0)
    weights, towards = list(model.parameters()), torch.randn_like(stock)
    gradients = [torch.autograd.grad(each, weights, towards) for each in (ours, stock)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_stochastic_depth_has_the_stock_models_outcomes_and_odds():
    model = swin(depths=[2], num_heads=[2], drop_path_rate=0.25).train()
    values = torch.randn(1, 3, 32, 32).expand(400, -1, -1, -1)
    ours, stock = (
        each[:, 0, 0].detach().round(decimals=3).unique(return_counts=True)
        for each in (swin_features(model, values), model(values).last_hidden_state)
    )
    torch.testing.assert_close(ours[0], stock[0], atol=2e-3, rtol=0)
    torch.testing.assert_close(ours[1], stock[1], atol=35, rtol=0)
