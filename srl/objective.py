"""What the autoencoder or the VAE (Kingma and Welling, 2014) is asked to get right."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from srl.autoencoder import DecoderNetwork, EncoderNetwork
from srl.encoder import Encoder, EncoderShape, as_bytes
from srl.frames import Frames
from srl.recipe import EncoderRecipe
from srl.sheets import SHEET_FRAMES, tint_road

_SIDEWAYS = slice(1, None, 2)  # the lane's y values


class Objective(nn.Module):
    def __init__(self, shape: EncoderShape, recipe: EncoderRecipe, teacher: Encoder | None) -> None:
        """Latents are held near those of `teacher`, the encoder that this one starts from."""
        super().__init__()
        self.encoder, self.decoder = EncoderNetwork(shape), DecoderNetwork(shape)
        self._variational, self._recipe, self._teacher = shape.kind == "vae", recipe, teacher
        # Near points count for more than far ones, which the picture can barely tell.
        nearness = torch.linspace(1.5, 0.3, shape.lane_size // 2).repeat_interleave(2)
        self._lane_weights = torch.cat([nearness, torch.tensor([2.0])])

    def loss(self, spoilt: np.ndarray, clean: Frames) -> Tensor:
        recipe = self._recipe
        latent, log_variance, *labels = self.encoder(torch.from_numpy(spoilt))
        loss = torch.zeros(())
        if self._teacher:
            anchor = torch.from_numpy(self._teacher.graph(clean.pictures)[0])
            loss += recipe.anchor_weight * (latent - anchor).square().sum(1).mean()
        if self._variational:
            loss += recipe.kl_weight * 0.5 * (latent.square() + log_variance.exp() - log_variance - 1).sum(1).mean()
            latent = latent + (log_variance / 2).exp() * torch.randn_like(latent)

        labelled = bool(labels) and clean.road is not None
        count = math.ceil(recipe.decoded_share * len(latent)) if labelled else len(latent)
        picture, *road = self.decoder(latent[:count])
        picture_error = functional.mse_loss(picture, _shares(clean.pictures[:count]), reduction="sum") / count
        if not labelled:
            return loss + picture_error
        assert clean.road is not None and clean.lane is not None and clean.sight is not None
        road_error = functional.binary_cross_entropy_with_logits(road[0], _shares(clean.road[:count]), reduction="sum")
        loss += recipe.picture_weight * picture_error + recipe.road_weight * road_error / count
        return loss + recipe.lane_weight * (self._lane_error(latent, clean.lane) + _sight_error(labels[1], clean.sight))

    def _lane_error(self, latent: Tensor, lane: np.ndarray) -> Tensor:
        assert self.encoder.lane is not None
        known = ~np.isnan(lane[:, 0])
        found = self.encoder.lane(latent)[torch.from_numpy(known)]
        errors = functional.smooth_l1_loss(found[:, :-1], torch.from_numpy(lane[known]), beta=0.03, reduction="none")
        misjudged = (found[:, -1] - errors[:, _SIDEWAYS].mean(1).detach()).square()
        return ((errors @ self._lane_weights).sum() + 4 * misjudged.sum()) / len(latent)

    @torch.no_grad()
    def validate(self, frames: Frames) -> tuple[dict[str, float], list[np.ndarray]]:
        """Errors on held-out frames, and the layers of a sheet."""
        latent, _, *labels = self.encoder(torch.from_numpy(frames.pictures))
        picture, *road = (output.numpy() for output in self.decoder(latent))
        errors = {"picture_rmse": float(np.sqrt(np.mean((picture - frames.pictures / np.float32(255)) ** 2)))}
        shown = np.linspace(0, len(picture) - 1, min(SHEET_FRAMES, len(picture))).astype(int)
        layers = [frames.pictures[shown], as_bytes(picture[shown])]
        if road:
            layers.append(tint_road(frames.pictures[shown], road[0][shown] > 0))
        if labels and frames.lane is not None:
            errors["lane_error_m"] = float(np.nanmean(np.abs(labels[0].numpy()[:, :-1] - frames.lane)[:, _SIDEWAYS]))
        return errors, layers


def _sight_error(found: Tensor, sight: np.ndarray) -> Tensor:
    horizon, on_track = torch.from_numpy(sight).unbind(1)
    horizon_error = (found[:, 0] - horizon).abs() * (on_track != 0)
    track_error = functional.binary_cross_entropy_with_logits(
        found[:, 1], on_track.nan_to_num(), weight=on_track.isfinite().float()
    )
    return 2 * horizon_error.mean() + 2 * track_error


def _shares(levels: np.ndarray) -> Tensor:
    return torch.from_numpy(levels) / 255
