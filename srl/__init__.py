"""Image to latent: the autoencoder, the VAE and their training."""
